"""Windows with far more posts than an ordinary day brings at that hour."""

import numpy as np

from ..pipeline.buckets import HOUR_S
from .counts import WEEK_HOURS, Counts, History, windows_where
from .records import Alarms, Flags, Floats, alarms_where, in_order
from .rhythm import Rhythm

_SMALLEST_RATIO = 2.2
_WINDOW_MINUTES = (1, 2, 4, 8, 15, 30)
_WINDOW_HOURS = (1, 2, 4, 8)
_POISSON_Z = 5.0
_CLUMP_Z = 9.0
_FEWEST_EXCESS_POSTS = 10


def volume_alarms(history: History, rhythm: Rhythm) -> Alarms:
    return in_order(
        _alarms(history, history.minutes, _WINDOW_MINUTES, rhythm),
        _alarms(history, history.hours, _WINDOW_HOURS, rhythm),
    )


def _alarms(history: History, counts: Counts, widths: tuple[int, ...], rhythm: Rhythm) -> Alarms:
    hour = history.hour_of(counts.start_s)
    high = np.append(rhythm.high[hour], np.inf)

    def promising(width: int, starts: slice, ends: slice) -> Flags:
        ordinary = high[starts] * (width * counts.bucket_s / HOUR_S)
        return counts.posts[ends] - counts.posts[starts] >= ordinary + _margin(ordinary, high[starts])

    starts, ends = windows_where(counts, widths, promising)
    start_s, detected_s = counts.start_s[starts], counts.start_s[ends - 1] + counts.bucket_s
    span_hours = (detected_s - start_s) / HOUR_S
    posts = counts.posts[ends] - counts.posts[starts]
    rate = np.maximum(high[starts], np.maximum(high[(starts + ends) // 2], high[ends - 1]))
    margin = _margin(rate * span_hours, rate)
    usual = rhythm.usual[hour[starts]]
    return alarms_where(
        posts >= rate * span_hours + margin,
        start_s=start_s,
        detected_s=detected_s,
        baseline_start_s=history.origin_s + HOUR_S * np.maximum(hour[starts] - WEEK_HOURS, 0),
        bucket_s=np.full(len(starts), counts.bucket_s),
        baseline=usual,
        observed=posts / span_hours,
        margin=margin / span_hours,
        posts=posts,
        strength=posts * np.log(posts / (usual * span_hours)) - posts + usual * span_hours,
    )


def _margin(ordinary_posts: Floats, posts_an_hour: Floats) -> Floats:
    """However short the window, its excess must stand out in a whole hour: feeds post in clumps."""
    chance = np.maximum(
        _POISSON_Z * np.sqrt(ordinary_posts) + _FEWEST_EXCESS_POSTS, _CLUMP_Z * np.sqrt(posts_an_hour)
    )
    return np.maximum((_SMALLEST_RATIO - 1) * ordinary_posts, chance)
