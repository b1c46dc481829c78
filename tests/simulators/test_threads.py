import pytest
from threadpoolctl import threadpool_limits

from tissuebench import simulators
from tissuebench.simulators import slide
from tissuebench.simulators.numerics import arrays


@pytest.mark.parametrize("platform", [None, "visium-hd"])
def test_a_slide_is_the_same_on_any_number_of_threads(platform, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_ENTRIES", 2_000)
    settings = {"spots": 900, "genes": 40, "platform": platform, "means": True, "seed": 2}
    with threadpool_limits(1):
        alone = simulators.tissue(**settings)
    monkeypatch.setattr(slide, "threadpool_info", lambda: [{"num_threads": 5}])
    together = simulators.tissue(**settings)
    assert (alone.X != together.X).nnz == 0
    assert (alone.layers["means"] == together.layers["means"]).all()
