"""What both peers do beside scoring: find the topics, and count by topic, minute, language and class."""

import argparse
import re
from collections import Counter

words_of = re.compile(r"\w+|[^\w\s]+").findall


def arguments():
    parser = argparse.ArgumentParser()
    for name in ("kafka", "kafka-topic", "group", "redis", "lid", "sentiment"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--topic", action="append", default=[])
    parser.add_argument("--only-matches", action="store_true", help="Score only posts that name a topic.")
    return parser.parse_args()


def store(redis, rows, topics, read=None):
    """Rows are (words, ISO time, language, class). There is no check for duplicates or stale workers."""
    cells = Counter()
    for words, created_at, lang, label in rows:
        cell = (created_at[:16], lang, label)
        cells["all", cell] += 1
        for topic in topics.intersection(words):
            cells[topic, cell] += 1
    commands = redis.pipeline(transaction=False)
    for (topic, (minute, lang, label)), posts in cells.items():
        commands.hincrby(f"{topic}:{minute}", lang + label, posts)
    commands.hincrby(
        "moodwire:totals", "read", read or sum(n for (topic, _), n in cells.items() if topic == "all")
    )
    commands.execute()
