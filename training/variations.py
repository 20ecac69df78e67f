"""Texts made by cutting and grafting real ones, for the committee to label (after Tang et al. 2019).

Most words occur in too few real posts for the LSTM to tell which word earned the label. Variations show each
word among other neighbours, and the committee says what the change did.
"""

import random
import re
from collections.abc import Sequence

BLANK = "@blanked"
"""Stands in a text for its target."""

# A word and the space after it. Thai, Japanese and Chinese have no spaces, so a few letters stand for a word.
_WORD = re.compile(r"[^\s\u0e00-\u0e7f\u3040-\u9fff]+ *|[\u0e00-\u0e7f]{1,6} *|[\u3040-\u9fff]{1,2} *")
_CONTEXT_CHARACTERS = 3
_SEARCHED_CHARACTERS = 20_000
_MAX_WORDS = 40


def variations(texts: Sequence[str], count: int, seed: int) -> list[tuple[int, str]]:
    """`count` variations on `texts`, which are all in one language, each after the index of its text."""
    rng = random.Random(seed)
    stock = "".join(" ".join(text.split()) + " \n" for text in texts if BLANK not in text)

    def below(limit: int) -> int:
        """`random()` alone gives the same numbers in every release of Python."""
        return int(rng.random() * limit)

    def continuation(words: list[str]) -> list[str]:
        """How another text goes on after the letters that `words` end in, so that the seam reads well."""
        context, start = "".join(words)[-_CONTEXT_CHARACTERS:], below(len(stock))
        found = stock.find(context, start, start + _SEARCHED_CHARACTERS) if context else -1
        start = found + len(context) if found >= 0 else stock.rfind("\n", 0, start) + 1
        return _WORD.findall(stock, start, stock.index("\n", start))

    def vary(words: list[str]) -> list[str]:
        kind, cut = rng.random(), below(len(words))
        if kind < 0.25:  # A phrase on its own.
            return words[cut : cut + 1 + below(8)]
        if kind < 0.5:  # Another ending.
            return words[: cut + 1] + continuation(words[: cut + 1])
        for _ in range(1 + below(1 + len(words) // 5)):  # Other words here and there.
            cut, size = below(len(words)), 1 + below(3)
            words[cut : cut + size] = continuation(words[:cut])[:size]
        return words

    made: list[tuple[int, str]] = []
    for _ in range(count if stock else 0):
        index = below(len(texts))
        words = _WORD.findall(" ".join(texts[index].split()) + " ")
        start = below(max(len(words) - _MAX_WORDS, 0))
        made.append((index, "".join(vary(words[start : start + _MAX_WORDS])[:_MAX_WORDS]).strip()))
    return made
