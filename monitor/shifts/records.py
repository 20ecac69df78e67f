"""What the detector takes and gives, and the alarms that its parts hand to one another."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..pipeline.coverage import Coverage

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

Kind = Literal["fall", "rise", "surge", "flood"]


@dataclass(frozen=True)
class Buckets:
    """One topic's buckets in order of time. Empty ones may be left out, and marked reposts are."""

    start_s: Ints
    counts: Ints
    """A row a bucket: its negative, neutral, positive and unscored voices, and its copies."""


@dataclass(frozen=True)
class TopicCounts:
    buckets: Buckets
    minutes_since_s: int
    """The buckets before this hour are hours, and the rest minutes."""
    coverage: Coverage
    until_s: int
    """Nothing later is read."""


@dataclass(frozen=True)
class Shift:
    """A change in one topic. Its first six fields are fixed when it is found."""

    kind: Kind
    start_s: int
    detected_s: int
    baseline_start_s: int
    every_s: int
    """How exact its start is: a minute, an hour or a day."""
    first_size: float
    """`size` as it seemed when it was detected."""
    baseline: float
    """Like `observed`: net sentiment, or for a surge voices an hour, or for a flood posts an hour."""
    observed: float = 0.0
    size: float = 0.0
    """`observed - baseline`, or for a flood or surge `observed / baseline`: for a surge, at most `posts`."""
    peak_s: int = 0
    """The start of the stretch that strayed furthest from the baseline."""
    end_s: int | None = None
    closed_s: int | None = None
    """When the end became known. Both are None while the shift is open."""
    lasting: bool = False
    """It closed by age and became the baseline."""
    posts: int = 0
    copies: int = 0
    """Of `posts`."""
    excess_posts: int = 0
    """Beyond the usual for that time of day. Zero for a fall or a rise."""
    strength: float = 0.0
    """The log-likelihood ratio of its strongest few hours, by which shifts of any kind can be ranked."""
    incomplete: bool = False
    """Some of its time was not counted."""


ALARM = np.dtype(
    [
        ("start_s", np.int64),
        ("detected_s", np.int64),
        ("baseline_start_s", np.int64),
        ("baseline", np.float64),
        ("observed", np.float64),
        ("margin", np.float64),
        ("voices", np.float64),
        ("strength", np.float64),
    ]
)
"""A window whose `observed` is `margin` or more from its `baseline`. One shift sets off many."""

Alarms = NDArray[np.void]
NO_ALARMS: Alarms = np.empty(0, ALARM)


def alarms_where(passed: Flags, **columns: Floats | Ints) -> Alarms:
    if not passed.any():
        return NO_ALARMS
    alarms = np.empty(np.count_nonzero(passed), ALARM)
    for name, column in columns.items():
        alarms[name] = column[passed]
    return alarms


def in_order(*groups: Alarms) -> Alarms:
    """Earliest first, and among alarms of one moment, the window that fits the change best."""
    if not any(map(len, groups)):
        return NO_ALARMS
    alarms = np.concatenate(groups)
    return alarms[np.lexsort((-alarms["strength"], alarms["detected_s"]))]
