"""A post counts once, in whatever order partitions are read and however many writers read them."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from moodwire.errors import MoodwireError
from moodwire.ingest.progress import Move, Progress
from support.monitors import Monitor, items_of

NOW_S = int(time.time())
PARTITIONS = tuple(f"p{number}" for number in range(12))


def posts(numbers):
    return [{"id": str(number), "text": "ok"} for number in numbers]


def many(numbers, arrivals_ms):
    """Far quicker than decoding as many records."""
    one = items_of(posts([0]), NOW_S)
    return one[np.zeros(len(numbers), int)].with_columns(
        id=pl.Series(numbers).cast(pl.String), arrived_at_ms=pl.Series(arrivals_ms)
    )


def ids_held(redis_server):
    return sum(redis_server.client.strlen(key) for key in redis_server.client.keys("moodwire:ids:*")) // 8


@pytest.mark.parametrize(("count", "writer"), [(2_400_000, {}), (24_000, {"id_horizon": 4000})])
def test_a_backlog_read_one_partition_after_another_gives_what_live_counting_gives(
    redis_server, shipped_classifier, count, writer
):
    rng = np.random.default_rng(0)
    repeated = rng.choice(count, count // 25, replace=False)
    order = np.argsort(np.concatenate([np.arange(count), repeated + rng.uniform(0, 3000, len(repeated))]))
    numbers = np.concatenate([np.arange(count), repeated])[order]
    arrivals_ms = (NOW_S - 3000) * 1000 + np.arange(len(numbers))
    monitor = Monitor(redis_server.url, shipped_classifier, ["nothing"], **writer)
    for first, partition in enumerate(PARTITIONS):
        for rows in np.array_split(np.arange(first, len(numbers), len(PARTITIONS)), 3):
            move = Move(partition, None, None, int(arrivals_ms[rows[-1]]))
            monitor.counting.count(many(numbers[rows], arrivals_ms[rows]), Progress((move,), PARTITIONS))
    summary = monitor.view.summary()
    assert (summary.counted, summary.dropped) == (count, {"duplicate": len(repeated)})


def test_ids_are_remembered_for_the_horizon_and_no_more_than_twice_it(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, id_horizon=100)
    for first in range(0, 1000, 10):
        monitor.count(posts(range(first, first + 10)))
        if first >= 100:
            assert monitor.count(posts([first - 100]))["dropped:duplicate"] == 1
    assert 100 <= ids_held(redis_server) <= 200


def test_a_partition_that_nobody_reads_cannot_fill_redis(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, id_horizon=100)
    for first in range(0, 1500, 25):
        monitor.counting.count(
            items_of(posts(range(first, first + 25)), time.time()), Progress((), PARTITIONS)
        )
    assert ids_held(redis_server) == 8 * 100


def test_writers_that_race_for_the_same_posts_count_each_once(redis_server, shipped_classifier):
    monitors = [Monitor(redis_server.url, shipped_classifier, ["nothing"]) for _ in range(4)]

    def count_all(monitor):
        return sum(monitor.count(posts(range(n, n + 100)))["counted"] for n in range(0, 1500, 50))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(count_all, monitors)) == 1550
    assert monitors[0].view.summary().counted == ids_held(redis_server) == 1550


@pytest.mark.parametrize("others", [0, 5, 10, 20])
def test_posts_that_redis_lost_are_no_duplicates(redis_server, shipped_classifier, others):
    first, second = (Monitor(redis_server.url, shipped_classifier) for _ in range(2))
    first.count(posts(range(10)))
    redis_server.client.save()
    first.count(posts(range(10, 20)))
    redis_server.kill()
    redis_server.start()
    second.count(posts(range(100, 100 + others)))
    assert first.count(posts(range(20)))["counted"] == 10


def test_a_damaged_log_is_refused(redis_server, shipped_classifier):
    Monitor(redis_server.url, shipped_classifier).count(posts(range(10)))
    redis_server.client.delete("moodwire:ids:0")
    with pytest.raises(MoodwireError, match="damaged"):
        Monitor(redis_server.url, shipped_classifier).count(posts([1]))
