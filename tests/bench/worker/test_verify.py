import pytest

from tissuebench import bench
from tissuebench.methods import builtin_methods

METHODS = """
@smoother
def unseeded(adata):
    return np.random.default_rng().uniform(size=adata.shape)

@smoother
def in_place(adata):
    adata.X *= 2
    return adata.X

@smoother
def divides(adata):
    counts = adata.to_df().to_numpy()
    return counts / counts.sum(axis=1, keepdims=True)

@smoother
def crashes(adata):
    os.abort()
"""


@pytest.mark.parametrize("name", builtin_methods())
def test_built_in_methods_keep_the_contract(name):
    settings = {"epochs": 3} if "epochs" in builtin_methods()[name].parameters else {}
    verification = bench.verify_method(name, settings=settings)
    assert {check.status for check in verification.checks} == {"passed"}, verification
    assert "Warning" not in verification.log


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("unseeded", "same seed, same output"),
        ("in_place", "input left unchanged"),
        ("divides", "spots with no counts"),
        ("crashes", "right shape, finite values"),
    ],
)
def test_each_fault_fails_its_own_check(tmp_path, write_methods, cli, name, fault):
    status, out, _ = cli("verify", f"{write_methods(tmp_path, METHODS)}:{name}")
    (failure,) = [line for line in out.splitlines() if line.startswith("failed")]
    assert status == 1
    assert fault in failure
