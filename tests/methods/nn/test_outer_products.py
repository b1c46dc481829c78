import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tissuebench.methods.nn import outer_products
from tissuebench.methods.nn.outer_products import gram, transposed_product

HEIGHTS = st.sampled_from([1, 97, 700])


@pytest.fixture(scope="module", autouse=True)
def on_any_processor():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outer_products, "suits_onednn", lambda left, right: True)
        yield


@given(HEIGHTS, st.sampled_from([1, 6, 100, 513]), st.integers(1, 300))
def test_the_sum_of_outer_products_equals_the_product(rows, inputs, outputs):
    torch.manual_seed(outputs)
    left, right = torch.randn(rows, inputs), torch.randn(rows, outputs)
    expected = (left.double().T @ right.double()).float()
    torch.testing.assert_close(transposed_product(left, right), expected, atol=1e-3, rtol=1e-5)


@given(HEIGHTS, st.integers(1, 210))
def test_one_triangle_gives_the_whole_gram_matrix(rows, width):
    torch.manual_seed(width)
    matrix = torch.randn(rows, width)
    expected = (matrix.double().T @ matrix.double()).float()
    torch.testing.assert_close(gram(matrix), expected, atol=1e-3, rtol=1e-5)
