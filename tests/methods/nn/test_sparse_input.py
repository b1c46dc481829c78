import numpy as np
import pytest
import torch
from scipy import sparse

from tissuebench.methods.nn.sparse_input import Rows


@pytest.mark.parametrize("width", [4, 70], ids=["narrow factor", "wide factor"])
@pytest.mark.parametrize(
    ("density", "form"), [(0.05, sparse.csr_matrix), (0.8, sparse.csr_matrix), (0.8, np.asarray)]
)
def test_products_and_errors_equal_the_dense_ones_with_their_gradients(density, form, width):
    rng = np.random.default_rng(0)
    x = (rng.gamma(2, size=(50, 30)) * (rng.random((50, 30)) < density)).astype(np.float32)
    rows, x = Rows(form(x)), torch.from_numpy(x)
    torch.manual_seed(0)
    weights = first, second = [(torch.randn(30, width) / 5).requires_grad_() for _ in range(2)]

    ours = 3 * rows.error(rows.times(first).tanh(), second)
    expected = 3 * ((x @ first).tanh() @ second.T - x).square().mean()
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, weights) for each in [ours, expected]))
