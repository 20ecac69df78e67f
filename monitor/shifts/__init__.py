"""Finds falls and rises in sentiment, surges in volume and floods of copies, and their keywords."""

from .detect import find_shifts, find_shifts_in_days, midnight_s
from .events import Found, with_events
from .keywords import keywords
from .records import Buckets, Shift, TopicCounts

__all__ = [
    "Buckets",
    "Found",
    "Shift",
    "TopicCounts",
    "find_shifts",
    "find_shifts_in_days",
    "keywords",
    "midnight_s",
    "with_events",
]
