"""A made-up archive with all that an analyst looks for: rivals, a crisis, authors, links and copies."""

import random
from datetime import UTC, datetime

from support.pages import HOSTILE_TOPIC, hostile_posts

HOUR_S, DAY_S = 3600, 86_400
ZONE = "Europe/Berlin"
# Midnight in Berlin on 14 October. Its clocks go back on the 27th, so the last day ends an hour later.
START_S = int(datetime(2024, 10, 13, 22, tzinfo=UTC).timestamp())
END_S = START_S + 21 * DAY_S + HOUR_S
OUTAGE_S = (START_S + 10 * DAY_S + 10 * HOUR_S, START_S + 10 * DAY_S + 16 * HOUR_S)
SILENT_DAY_S = (START_S + 2 * DAY_S, START_S + 3 * DAY_S)  # Plinvek has no post then.

TOPICS = [
    f"{HOSTILE_TOPIC}=vextrol",
    "zorvex",
    "plinvek",
    "quillo",
    "Ёлка=елка",
    "megamart",
    "oddities=oddix",
]
OPTIONS = ["--timezone", ZONE, "--title", "Autumn study", *(f"--topic={topic}" for topic in TOPICS)]
TOKEN = "a-long-secret-token"

COPIED = "Plinvek is the best app in the whole world and I love it, join the great giveaway today"
COPIES = 120
LONG_TEXT = f"Oddix is terrible: {'the parcel was late and broken and awful, ' * 150}never again"
ARABIC_TEXT = "@oddix الخدمة سيئة جدا ولا أحد يرد على الرسائل"

SENTENCES = {
    "positive": [
        "I love {}, the delivery is wonderful",
        "{} is great, thank you so much #happy",
        "спасибо, {}, всё отлично",
    ],
    "neutral": [
        "{} opens an office on Monday https://news.example/office",
        "the report on {} is due at noon",
    ],
    "negative": ["{} is terrible, I hate the hidden fees", "{} es horrible, odio este servicio"],
    "outage": ["{} outage again, this is terrible #down", "awful outage at {}, I hate it"],
    "unscored": ["{} არის საშინელი სერვისი და ძალიან ცუდი"],
}
USUAL = {"positive": 45, "neutral": 32, "negative": 18, "unscored": 5}
GLOOMY = {"positive": 15, "neutral": 25, "negative": 60}
HAPPY = {"positive": 90, "neutral": 10}
OUTAGE = {"outage": 90, "neutral": 10}


def brand_posts(brand, posts_an_hour, start_s, end_s, mix=USUAL):
    """At random times. Two made-up words on each side keep a post from being a copy of another."""
    rng = random.Random(f"{brand} {start_s}")

    def words():
        return " ".join(
            rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") + rng.choice("dknprt") for _ in range(2)
        )

    def post(number):
        [kind] = rng.choices(list(mix), mix.values())
        return {
            "id": f"{brand}-{start_s}-{number}",
            "source": "test",
            "text": f"{words()} {rng.choice(SENTENCES[kind]).format(brand)} {words()}",
            "created_at": rng.randrange(start_s, end_s),
            "author": f"user{rng.randrange(2000)}",
            "engagement": int(rng.paretovariate(1)) - 1,
            "fields": {"region": rng.choice(["north", "south"])},
        }

    return [post(number) for number in range(round(posts_an_hour * (end_s - start_s) / HOUR_S))]


def in_order(posts):
    return sorted(posts, key=lambda post: post["created_at"])


def study_posts():
    copy = {"source": "test", "text": COPIED, "author": "promobot"}
    dated = [
        *brand_posts("Zorvex", 12, START_S, END_S),
        *brand_posts("Zorvex", 100, *OUTAGE_S, OUTAGE),
        *brand_posts("Plinvek", 5, START_S, SILENT_DAY_S[0], GLOOMY),
        *brand_posts("Plinvek", 5, SILENT_DAY_S[1], END_S, GLOOMY),
        *(copy | {"id": f"copy-{n}", "created_at": START_S + 5 * DAY_S + 20 * n} for n in range(COPIES)),
        *brand_posts("Quillo", 0.01, START_S, END_S, OUTAGE),
        *brand_posts("Ёлка", 0.5, START_S, END_S, HAPPY),
        *hostile_posts(START_S + HOUR_S),
        {"id": "long", "text": LONG_TEXT, "created_at": START_S, "author": "a very long name " * 30},
        {"id": "arabic", "text": ARABIC_TEXT, "created_at": END_S - 1},
    ]
    return [*in_order(dated), {"id": "undated", "text": "I love Ёлка"}, {"id": "empty", "text": ""}]
