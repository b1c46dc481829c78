import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real sections, reference cells and the authors' outputs."""
    folder = os.environ.get("TISSUEBENCH_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set TISSUEBENCH_TEST_DATA")
    return Path(folder).resolve(strict=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
