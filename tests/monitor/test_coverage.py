import random

import pytest

from moodwire.monitor.pipeline.coverage import ALWAYS, Coverage


def seconds_of(coverage):
    return {second for start_s, end_s in coverage.spans for second in range(start_s, end_s)}


def test_coverage_is_a_set_of_seconds():
    rng = random.Random(1)
    for _ in range(300):
        spans = [[(rng.randrange(40), rng.randrange(40)) for _ in range(rng.randrange(5))] for _ in "ab"]
        a, b = map(Coverage.of, spans)
        first, second = ({s for start_s, end_s in each for s in range(start_s, end_s)} for each in spans)
        assert (seconds_of(a), a.seconds, bool(a)) == (first, len(first), bool(first))
        assert a | b == Coverage.of((s, s + 1) for s in first | second)
        assert a & b == Coverage.of((s, s + 1) for s in first & second)
        assert a - b == Coverage.of((s, s + 1) for s in first - second)
        assert seconds_of(a.within(10, 30)) == first & set(range(10, 30))
        assert a.share(10, 30) == pytest.approx(len(first & set(range(10, 30))) / 20)
        assert a & ALWAYS == a


def test_a_whole_bucket_has_a_share_of_exactly_one():
    coverage = Coverage.of([(1_700_000_001, 1_700_007_200), (1_700_010_000, 1_800_000_000)])
    assert coverage.shares([1_700_003_600, 1_700_007_200, 5], [1_700_007_200, 1_700_010_000, 5]).tolist() == [
        1,
        0,
        0,
    ]
