"""HERGAST, as its paper describes it and as its authors released it."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from ..contract import BadSetting, method
from ..progress import note, stage
from ..settings import Count, CountOrZero, NonNegative, Positive, Share

USUAL_VARIABLE_GENES = 3000


@method(
    output=("embedding", "expression"),
    scale="counts",
    needs=("torch", "sklearn.neighbors"),
    implementation="tissuebench",
    citation="Gong et al., Nature Communications 2025",
)
def hergast(
    adata: Any,
    *,
    seed: int = 0,
    device: str = "cpu",
    output: str = "embedding",
    input: Literal["auto", "pca", "variable", "all"] = "auto",
    normalization: Literal["auto", "released", "median-log", "unit-total", "none"] = "auto",
    components: Count = 200,
    variable_genes: Count | None = None,
    neighbors: Count = 8,
    radius: Positive | Literal["auto"] | None = None,
    expression_neighbors: CountOrZero = 6,
    direction: Literal["gather", "send"] = "gather",
    hidden: Count = 100,
    latent: Count = 32,
    cardinality: bool = True,
    decoder_layers: Literal[1, 2] = 1,
    attention_dropout: Share = 0.3,
    keep_zeros: bool = False,
    layer: Literal["sparse", "pyg"] = "sparse",
    epochs: Count = 200,
    learning_rate: Positive = 1e-3,
    weight_decay: NonNegative = 1e-4,
    dic: bool = True,
    patch_size: Count = 10_000,
) -> dict[str, Any]:
    """Relational graph attention autoencoder, as in the paper.

    Where the paper is silent we follow the authors' code, except that counts are normalised to
    the median total and logged, the cardinality vector starts at 0.01, and the decoder's bias
    starts at the gene means. Data whose spot totals are signal, as from `genes`, are not
    normalised, as in the paper. The reconstruction is returned on the input's scale.
    """
    import torch

    from ..dic import Training, fit_embed
    from ..features import prepare
    from ..graphs import Space, resolve_radius
    from ..nn.hergast import Hergast, relational_edges

    input = _choose_input(input, output, variable_genes)
    normalization = _choose_normalization(normalization, output, adata)
    with stage("preprocess"):
        size = components if input == "pca" else variable_genes or USUAL_VARIABLE_GENES
        features = prepare(adata.X, kind=input, size=size, normalization=normalization, seed=seed)
        space = Space.of(adata)
        radius = resolve_radius(space, neighbors, radius)
    note(input=input, features=features.values.shape[1], normalization=features.normalization)
    note(radius=radius)

    torch.manual_seed(seed)
    model = Hergast(
        features.values.shape[1],
        hidden=hidden,
        latent=latent,
        cardinality=cardinality,
        decoder_layers=decoder_layers,
        dropout=attention_dropout,
        layer=layer,
        gene_means=None if input == "pca" else features.values.mean(axis=0, dtype=float),
    )
    edges_among = partial(
        relational_edges,
        neighbors=neighbors,
        expression_neighbors=expression_neighbors,
        radius=radius,
        direction=direction,
    )
    embedding = fit_embed(
        model,
        features.values,
        space,
        edges_among,
        Training(epochs, learning_rate, weight_decay, max_gradient_norm=5),
        dic=dic,
        patch_size=patch_size,
        seed=seed,
        device=device,
    )
    if output != "expression":
        return {"embedding": embedding}
    with stage("reconstruct"):
        kept = features.values != 0 if keep_zeros else True
        reconstruction = model.reconstruct(embedding, out=features.values)
        note(dead_genes=int((reconstruction.max(axis=0) == 0).sum()))
        reconstruction *= kept
        return {"embedding": embedding, "expression": features.restore(reconstruction, adata.X)}


def _choose_input(input: str, output: str, variable_genes: int | None) -> Any:
    if variable_genes and input not in ("auto", "variable"):
        raise BadSetting(f'variable_genes has no effect with input="{input}"')
    if input == "pca" and output == "expression":
        raise BadSetting('input="pca" cannot reconstruct expression; use "all" or "variable"')
    if input != "auto":
        return input
    return "variable" if variable_genes else "all" if output == "expression" else "pca"


def _choose_normalization(normalization: str, output: str, adata: Any) -> Any:
    has_library_sizes = adata.uns.get("library_size", True)
    if normalization == "auto":
        return "median-log" if has_library_sizes else "none"
    if normalization == "released":
        # The authors scale to a total of 1 only for clustering, and amplify values as they are.
        return "unit-total" if has_library_sizes and output == "embedding" else "none"
    return normalization


_released = partial(
    hergast.function,
    normalization="released",
    neighbors=4,
    expression_neighbors=3,
    direction="send",
    cardinality=False,
    decoder_layers=2,
    keep_zeros=True,
)
_released.__doc__ = "HERGAST with the settings of its authors' code, which differ from the paper's."
hergast_released = replace(hergast, name="hergast-released", function=_released)
