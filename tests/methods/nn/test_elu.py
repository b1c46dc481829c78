import torch
from torch.nn import functional

from tissuebench.methods.nn.elu import elu_


def test_values_and_gradients_equal_torchs_at_every_magnitude():
    magnitudes = torch.cat([torch.logspace(-30, 30, 2000), torch.linspace(0, 20, 2000)])
    special = torch.tensor([torch.inf, torch.nan])
    values = torch.cat([magnitudes, special])[:, None] * torch.tensor([-1, 1])
    exact = values.double().requires_grad_()
    ours, expected = elu_(values.requires_grad_().clone()), functional.elu(exact)
    torch.testing.assert_close(ours.double(), expected, rtol=5e-7, atol=0, equal_nan=True)
    (gradient,) = torch.autograd.grad(ours.sum(), values)
    (expected_gradient,) = torch.autograd.grad(expected.sum(), exact)
    torch.testing.assert_close(gradient[:-1].double(), expected_gradient[:-1], rtol=0, atol=2e-7)
