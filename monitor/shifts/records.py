"""What the detector reports, and what its parts hand to one another."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Shift:
    """A change in one topic. `kind`, `start_s` and `detected_s` stay fixed while it is open."""

    kind: Literal["fall", "rise", "surge"]
    start_s: int
    detected_s: int
    end_s: int | None
    """None while the shift is open."""
    peak_s: int
    """The start of the stretch that strayed furthest from the baseline, in posts."""
    baseline: float
    """Net sentiment, or for a surge posts an hour. So is `observed`."""
    observed: float
    size: float
    """`observed - baseline`, or for a surge `observed / baseline`."""
    posts: int
    excess_posts: int
    """Posts beyond the usual for that time of day. Zero for a fall or a rise."""
    baseline_start_s: int


ALARM = np.dtype(
    [
        ("start_s", np.int64),
        ("detected_s", np.int64),
        ("baseline_start_s", np.int64),
        ("bucket_s", np.int64),
        ("baseline", np.float64),
        ("observed", np.float64),
        ("margin", np.float64),
        ("posts", np.float64),
        ("strength", np.float64),
    ]
)
"""A window whose `observed` is `margin` or more from its `baseline`. One shift sets off many."""

Alarms = NDArray[np.void]


def alarms_where(passed: Flags, **columns: Floats | Ints) -> Alarms:
    alarms = np.empty(np.count_nonzero(passed), ALARM)
    for name, column in columns.items():
        alarms[name] = column[passed]
    return alarms


def in_order(*groups: Alarms) -> Alarms:
    """Earliest first, and among alarms of one moment, the window that fits the change best."""
    alarms = np.concatenate(groups)
    return alarms[np.lexsort((-alarms["strength"], alarms["detected_s"]))]
