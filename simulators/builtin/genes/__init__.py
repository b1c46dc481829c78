"""The `genes` simulator. Its numerical code is imported when it first runs."""

from typing import Any

from ...contract import simulator
from .settings import GenesSettings


@simulator(
    settings=GenesSettings,
    spots_are_cells=False,
    layers="truth",
    library_size=False,
    independent_genes=True,
    truth_note="The truth is the counts before noise, as in the HERGAST paper.",
)
def genes(*, seed: int, **settings: Any) -> Any:
    """Genes with and without a spatial pattern, under heavy Gaussian noise.

    `layers["truth"]` holds the counts before noise, `var["spatial"]` says which genes have the
    pattern and `obs["marked"]` which spots lie in it. With `pattern="mixed"`, `var["pattern"]`
    names each gene's, and `obs` has a column for each instead, such as `obs["marked_disc"]`.

    With "zip", counts are Poisson with a mean of 15 inside the pattern and 3 outside. With "zinb",
    they are negative binomial with a mean and a size of 20 inside and 2 outside. Both zero 1% of
    the entries. `strength` moves the inside mean from the outside one (0) to these values (1).
    `noise` is a standard deviation, in units of the inside mean at full strength, and 0 leaves
    counts. The matrix's minimum is subtracted after the noise is added.
    """
    from .slide import prepare

    return prepare(GenesSettings.model_construct(**settings), seed)
