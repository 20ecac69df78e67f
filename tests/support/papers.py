"""A made-up data folder with every corpus and dictionary that the papers use."""

import json
import random

_ENGLISH = {
    "positive": "good great lovely happy sweet",
    "negative": "bad awful rude sad broken",
    None: "the shop was this day very my city and new book house road",
}
_RUSSIAN = {
    "positive": "хороший отличный милый счастливый сладкий",
    "negative": "плохой ужасный грубый грустный сломанный",
    None: "тот магазин был этот день очень мой город и новый книга дом дорога",
}
_KAZAKH = {
    "positive": "жақсы керемет сүйкімді бақытты тәтті",
    "negative": "жаман сұмдық дөрекі мұңды сынған",
    None: "сол дүкен болды бұл күн өте менің қала және жаңа кітап үй жол",
}
WORDS = {
    lang: {label: listed.split() for label, listed in words.items()}
    for lang, words in {"en": _ENGLISH, "ru": _RUSSIAN, "kk": _KAZAKH}.items()
}


def posts(lang, count, seed, positive_share=0.5):
    rng, words = random.Random(f"{lang} {seed}"), WORDS[lang]
    for _ in range(count):
        label = "positive" if rng.random() < positive_share else "negative"
        opinion = rng.choices(words[label], k=2)
        if lang == "en" and rng.random() < 0.3:
            opinion = ["not", rng.choice(words["negative" if label == "positive" else "positive"][:4])]
        text = [*rng.choices(words[None], k=rng.randint(2, 4)), *opinion]
        yield {"text": " ".join(text), "lang": lang, "label": label}


def pairs(first, second):
    return [
        pair for label in WORDS[first] for pair in zip(WORDS[first][label], WORDS[second][label], strict=True)
    ]


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)


def write_data(folder):
    corpora = {
        "en/sentiment140": {"train": 400, "test": 40},
        "en/semeval2013": {"train": 30, "valid": 20, "test": 20},
        "ru/rutweetcorp": {"train": 200, "test": 40},
        "kk/kazsandra": {"train": 100, "valid": 20, "test": 100},
    }
    for name, splits in corpora.items():
        for split, count in splits.items():
            rows = posts(name[:2], count, name + split, 0.82 if name[:2] + split == "kktest" else 0.5)
            write_lines(folder / f"sentiment/{name}.{split}.jsonl", map(json.dumps, rows))
    for lang in ("ru", "kk"):
        write_lines(folder / f"unlabelled/{lang}/posts.jsonl", map(json.dumps, posts(lang, 100, "plain")))
    english = pairs("en", "ru")
    dictionaries = {
        "en-ru.mueller": english,
        "en-ru.xling.train": english[:3],
        "en-ru.xling.test": english[-4:],
        "ru-kk.apertium": pairs("ru", "kk"),
        "hu_liu_opinion_words": [
            (word, label) for label in ("positive", "negative") for word in WORDS["en"][label]
        ],
    }
    for name, rows in dictionaries.items():
        write_lines(folder / f"dictionaries/{name}.tsv", map("\t".join, rows))
    return folder
