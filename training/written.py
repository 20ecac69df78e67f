"""The model-written examples in texts/, for what the corpora are short of.

A file lists slots, as `name = one|another`, and then patterns under headings. In a pattern `(one|another)` is
a choice and `{name}` a slot. `{A}` and `{B}` are names. A heading such as `[positive]` gives the tone and
the attitude to A; one such as `[positive negative]` gives the attitudes to A and to B.
"""

import random
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

# A recipe names examples.LANG.txt as the corpus `written/LANG`, and facts.LANG.txt as `written-facts/LANG`.
_FILES = {"written/": "examples.*.txt", "written-facts/": "facts.*.txt"}
WRITTEN = tuple(_FILES)

_TEXTS = Path(__file__).parent / "texts"
_DRAWS_A_PATTERN = 60
_INNERMOST_CHOICE = re.compile(r"\(([^()]*\|[^()]*)\)")
_SLOT = re.compile(r"\{([a-z]+)\}")
# Names that the vocabulary knows as names, invented ones that it does not, and a handle.
_NAMES = (
    "Amazon Google Samsung Uber Netflix Sony Nike Ikea Vodafone Xiaomi Spotify Tesla Obama Merkel Johnson "
    "Brenvo Quillon Tavira Mondrix Kelso Orlane Dexa Vantor Lumio Nordika Sabrel Pexon Yarro Finch Halden "
    "@user"
)

Row = dict[str, object]


def written_corpora(pattern: str) -> dict[str, list[Row]]:
    """The rows of each corpus that matches, in the shape of a corpus's lines."""
    paths = {
        folder + path.suffixes[0][1:]: path
        for folder, glob in _FILES.items()
        for path in sorted(_TEXTS.glob(glob))
    }
    return {
        name: list(_rows(path, name.partition("/")[2]))
        for name, path in paths.items()
        if fnmatch(name, pattern)
    }


def _rows(path: Path, lang: str) -> Iterator[Row]:
    slots, labels = {"name": _NAMES.replace(" ", "|")}, list[str]()
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line or line.startswith("# "):
            continue
        if line.startswith("["):
            labels = line.strip("[]").split()
        elif not labels:
            slot, _, choices = line.partition(" = ")
            slots[slot] = choices
        else:
            rng = random.Random(line)
            for drawn in dict.fromkeys(_draw(line, slots, rng) for _ in range(_DRAWS_A_PATTERN)):
                names = dict(zip("AB", rng.sample(slots["name"].split("|"), 2), strict=True))
                yield from ({"lang": lang, **row} for row in _labelled(drawn, names, labels))


def _draw(pattern: str, slots: dict[str, str], rng: random.Random) -> str:
    while pattern != (filled := _SLOT.sub(lambda slot: rng.choice(slots[slot[1]].split("|")), pattern)):
        pattern = filled
    while pattern != (chosen := _INNERMOST_CHOICE.sub(lambda each: rng.choice(each[1].split("|")), pattern)):
        pattern = chosen
    text = " ".join(pattern.split()).replace(" ,", ",")
    return text[:1].upper() + text[1:]


def _labelled(drawn: str, names: dict[str, str], labels: list[str]) -> Iterator[Row]:
    text = drawn.format_map(names)
    if len(labels) == 1:
        yield {"text": text, "label": labels[0]}
    for (slot, name), label in zip(names.items(), labels, strict=False):
        if f"{{{slot}}}" in drawn:
            mentions = [list(found.span()) for found in re.finditer(re.escape(name), text)]
            yield {"text": text, "label": label, "target": name, "spans": mentions}
