import threading
import time

import pytest
from threadpoolctl import threadpool_limits

from tissuebench import simulators
from tissuebench.simulators.numerics import arrays, threads


@pytest.mark.parametrize("platform", [None, "visium-hd"])
def test_a_slide_is_the_same_on_any_number_of_threads(platform, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_ENTRIES", 2_000)
    settings = {"spots": 900, "genes": 40, "platform": platform, "means": True, "seed": 2}
    monkeypatch.setattr(threads, "threadpool_info", list)
    monkeypatch.setattr(threads, "cpu_count", lambda: 1)
    alone = simulators.tissue(**settings)
    monkeypatch.setattr(threads, "cpu_count", lambda: 5)
    together = simulators.tissue(**settings)
    assert (alone.X != together.X).nnz == 0
    assert (alone.layers["means"] == together.layers["means"]).all()


def test_blocks_take_no_more_threads_than_the_libraries_may(monkeypatch):
    def thread_of(_):
        time.sleep(0.01)  # so that a second thread, if there is one, takes the next block
        return threading.get_ident()

    monkeypatch.setattr(threads, "cpu_count", lambda: 5)
    with threadpool_limits(1):
        assert len(set(threads.map_blocks(thread_of, [slice(1)] * 5))) == 1


def test_a_pool_whose_zero_means_every_core_limits_nothing(monkeypatch):
    matrix_market = {"user_api": "scipy", "num_threads": 0}  # once SciPy has read such a file
    monkeypatch.setattr(threads, "threadpool_info", lambda: [matrix_market])
    assert list(threads.map_blocks(lambda rows: rows.stop, [slice(1), slice(2)])) == [1, 2]
