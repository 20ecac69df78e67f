import threading

import pytest

from moodwire.monitor.pipeline.cores import on_every_core


def test_results_come_in_order_however_long_each_takes():
    later_is_done, delivered = threading.Event(), []

    def work(number, letter):
        if number == 0:
            later_is_done.wait(1)  # Runs out on a machine with one core.
        later_is_done.set()
        return number, letter

    on_every_core(work, "abcdefgh", delivered.append)
    assert delivered == list(enumerate("abcdefgh"))


def test_a_result_does_not_wait_for_the_next_batch():
    delivered = threading.Event()

    def batches():
        yield "first"
        assert delivered.wait(30)

    on_every_core(lambda _, batch: batch, batches(), lambda _: delivered.set())


@pytest.mark.parametrize("failing", [0, 9])
def test_a_failure_is_raised(failing):
    with pytest.raises(ZeroDivisionError):
        on_every_core(lambda number, _: 1 / (number - failing), range(10), float)
