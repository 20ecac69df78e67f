"""How long the history keeps posts. The commands read this as they start, so it imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Retention:
    days: float = 7  # For every post, and for delete notices.
    topic_days: float = 90  # For a post that matches a counted topic: as long as the hourly counts.
    gigabytes: float = 5
