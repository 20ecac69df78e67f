"""Finds falls and rises in net sentiment and surges in volume, and the words that explain them."""

from .detect import find_shifts
from .records import Shift
from .telling import telling_words

__all__ = ["Shift", "find_shifts", "telling_words"]
