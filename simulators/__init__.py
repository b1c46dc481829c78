"""Simulated tissue with a known truth."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .errors import SimulationError
from .registry import SIMULATORS, Simulator
from .settings import CopulaSettings, Corruption, GenesSettings, TissueSettings

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = [
    "SIMULATORS",
    "CopulaSettings",
    "Corruption",
    "GenesSettings",
    "SimulationError",
    "Simulator",
    "TissueSettings",
    "copula",
    "corrupt",
    "genes",
    "tissue",
]


def tissue(*, seed: int = 0, **settings: object) -> AnnData:
    """Fill the regions of a drawing with cell types. See `TissueSettings`.

    The truths are `obs["cell_type"]` and `obs["domain"]`.
    """
    return SIMULATORS["tissue"].simulate(TissueSettings.model_validate(settings), seed=seed)


def genes(*, seed: int = 0, **settings: object) -> AnnData:
    """Draw genes with and without a pattern, and bury them in noise. See `GenesSettings`.

    `layers["truth"]` holds the counts before noise, `var["spatial"]` says which genes have the
    pattern and `obs["marked"]` which spots lie in it.
    """
    return SIMULATORS["genes"].simulate(GenesSettings.model_validate(settings), seed=seed)


def copula(*, seed: int = 0, **settings: object) -> AnnData:
    """Fit a section and draw new counts from the fit. See `CopulaSettings`."""
    return SIMULATORS["copula"].simulate(CopulaSettings.model_validate(settings), seed=seed)


def corrupt(adata: AnnData, *, seed: int, **steps: object) -> AnnData:
    """Return a degraded copy of any dataset. See `Corruption`.

    The clean matrix becomes `layers["truth"]`, unless there is one already.
    """
    from .corruption import corrupted

    return corrupted(adata, Corruption.model_validate(steps), seed)
