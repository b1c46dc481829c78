import pytest

from tissuebench import simulators
from tissuebench.simulators.numerics import arrays, threads


@pytest.mark.parametrize("platform", [None, "visium-hd"])
def test_a_slide_is_the_same_on_any_number_of_threads(platform, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_ENTRIES", 2_000)
    settings = {"spots": 900, "genes": 40, "platform": platform, "means": True, "seed": 2}
    monkeypatch.setattr(threads, "cpu_count", lambda: 1)
    alone = simulators.tissue(**settings)
    monkeypatch.setattr(threads, "cpu_count", lambda: 5)
    together = simulators.tissue(**settings)
    assert (alone.X != together.X).nnz == 0
    assert (alone.layers["means"] == together.layers["means"]).all()
