"""Made-up streams of posts."""

import json
import random
from datetime import UTC, datetime

BRANDS = ("Zorvex", "Quillo", "the bus")
SENTENCES = (
    "I love {}, it is wonderful",
    "{} is great, thank you so much",
    "{} is terrible and I hate it",
    "worst day ever with {}, awful",
    "{} opens an office on Monday",
    "the report on {} is due at noon",
    "{} просто ужас, ненавижу",
    "спасибо, {}, всё отлично",
    "{} өте керемет, рахмет сіздерге",
    "{} არის საშინელი სერვისი და ძალიან ცუდი",
)


def make_posts(count, *, start_s, end_s, seed=0):
    """Distinct ids, evenly spread in time."""
    rng = random.Random(seed)
    return [
        {
            "id": f"{seed}-{number}",
            "source": "test",
            "text": f"{rng.choice(SENTENCES).format(rng.choice(BRANDS))} {rng.randrange(1000)}",
            "created_at": datetime.fromtimestamp(
                start_s + (end_s - start_s) * number // count, UTC
            ).isoformat(),
        }
        for number in range(count)
    ]


def write_lines(file, posts):
    file.write_text("".join(json.dumps(post, ensure_ascii=False) + "\n" for post in posts), encoding="utf-8")
    return file
