"""Declares the `copula` simulator. Its numerical code is imported when it first runs."""

from typing import Any

from ...contract import simulator
from .settings import CopulaSettings


@simulator(settings=CopulaSettings)
def copula(*, seed: int, **settings: Any) -> Any:
    """Smooth negative binomial means and a Gaussian copula, fitted to a section.

    A `label` is only carried over, for scores of structure. For clustering, use `twin`.

    The model is scDesign3's (Song et al., Nature Biotechnology 2024). A section of more than 10,000
    spots is fitted on a fixed sample of 10,000. At new positions, a mean is capped at the gene's
    highest fitted one. The default section has 900 spots of 2,000 counts, and carries `domain`.
    """
    from .slide import prepare

    return prepare(CopulaSettings.model_construct(**settings), seed)
