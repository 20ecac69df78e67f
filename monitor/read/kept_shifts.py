"""Keeps found shifts as they were found, in every place that can hold them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import msgspec

from ...errors import MoodwireError
from ..pipeline.buckets import HOUR_S, MAX_AGE_S
from ..shifts import Found

# Two servers that find one shift at the same time may date it a little differently.
_SAME_DETECTION_S = HOUR_S // 2

log = logging.getLogger(__name__)


class ShiftKeeper(Protocol):
    """JSON by id."""

    def all(self) -> dict[str, str]: ...
    def put(self, shifts: Mapping[str, str], *, now_ms: int) -> None: ...
    def remove(self, keys: Iterable[str]) -> None: ...


class KeptShifts:
    """A keeper that is down or read-only stops nothing, and catches up at a later `sync`."""

    def __init__(self, keepers: Sequence[ShiftKeeper]) -> None:
        self._keepers = keepers
        self._failing: set[int] = set()

    def sync(self, own: Iterable[Found], now_s: float) -> list[Found]:
        """These shifts and all that are kept, each in its latest form. Every keeper is brought up to that."""
        held: dict[int, dict[str, Found]] = {}
        for number, keeper in enumerate(self._keepers):
            try:
                held[number] = _decoded(keeper.all())
            except MoodwireError as error:
                self._failed(number, error)
        merged = _merged([*(found for each in held.values() for found in each.values()), *own], now_s)
        for number, theirs in held.items():
            behind = {
                id_: msgspec.json.encode(found).decode()
                for id_, found in merged.items()
                if id_ not in theirs or stage(theirs[id_]) < stage(found)
            }
            try:
                if behind:
                    self._keepers[number].put(behind, now_ms=int(now_s * 1000))
                if unwanted := theirs.keys() - merged.keys():
                    self._keepers[number].remove(unwanted)
                self._failing.discard(number)
            except MoodwireError as error:
                self._failed(number, error)
        return list(merged.values())

    def _failed(self, number: int, error: MoodwireError) -> None:
        if number not in self._failing:
            log.warning("found shifts cannot be kept for now: %s", error)
        self._failing.add(number)


def stage(found: Found) -> tuple[bool, bool, bool]:
    """How far a shift has come. An open one's figures change all the time, and are not worth a write."""
    return found.shift.end_s is not None, found.live, bool(found.words)


def _decoded(records: Mapping[str, str]) -> dict[str, Found]:
    decoder, decoded = msgspec.json.Decoder(Found), dict[str, Found]()
    for id_, record in records.items():
        with suppress(msgspec.DecodeError):  # It will be found again from the counts.
            decoded[id_] = decoder.decode(record)
    return decoded


def _merged(records: Iterable[Found], now_s: float) -> dict[str, Found]:
    forms: dict[str, list[Found]] = defaultdict(list)
    for found in records:
        if found.shift.start_s > now_s - MAX_AGE_S:
            forms[found.id].append(found)
    merged: dict[str, Found] = {}
    detections: dict[tuple[str, str], list[int]] = defaultdict(list)
    for id_, some in sorted(
        forms.items(), key=lambda entry: (min(found.found_s for found in entry[1]), entry[0])
    ):
        first, latest = some[0], max(reversed(some), key=stage)
        earlier = detections[first.key, first.shift.kind]
        if all(abs(first.shift.detected_s - detected_s) > _SAME_DETECTION_S for detected_s in earlier):
            earlier.append(first.shift.detected_s)
            is_live = any(found.live for found in some)
            is_same = (latest.event, latest.live) == (first.event, is_live)
            merged[id_] = latest if is_same else replace(latest, event=first.event, live=is_live)
    return merged
