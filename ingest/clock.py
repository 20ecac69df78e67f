"""The present, in the unit that posts are dated in."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
