"""The `tissue` simulator. Its numerical code is imported when it first runs."""

from typing import Any

from ...contract import simulator
from .settings import TissueSettings


@simulator(
    settings=TissueSettings,
    labels=("cell_type", "domain"),
    goal=("cell-types", "domains"),
    independent_genes=True,
)
def tissue(*, seed: int, **settings: Any) -> Any:
    """Regions of a drawing, filled with cell types from a single-cell reference.

    The truths are `obs["cell_type"]` and `obs["domain"]`. Several slides are told apart by
    `obs["slide"]`. With `platform`, the domains share their cell types and are the headline truth.

    Without a platform, the seed fixes a drawing of a bronchial wall, an airway, vessels, glands and
    follicles, and any type may fill any region. `pattern` 2 adds zigzag fibres, 3 speckles, 4
    nodules, 5 thin vessels and 6 hatching. Each slide has its own drawing, unless you give an
    image, and a region has the same cell type on all of them.

    A platform has its own defaults for `spots`, `genes` and `depth`, and the pattern "wall". It
    refuses `layout`, `dispersed`, `mixed`, `mixed_types`, `rare_types`, `rare` and `cells`, which
    belong to the paper's protocol.

    The factors of `batch` are the same for all cell types, and cells keep their expected totals.
    With `stain`, `uns["image"]` holds `pixels` (height × width × 3) and `pixels_per_unit`, which
    turns x into a column and y into a row.
    """
    from .slide import prepare

    return prepare(TissueSettings.model_construct(**settings), seed)
