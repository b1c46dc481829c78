"""Turns everything in a platform's files into the one form that methods and scores rely on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from numpy.typing import NDArray

from ....simulators.metadata.genes import gene_names
from ...errors import InputError
from ...util.words import counted
from ..loaded import Loaded
from ..options import ReadOptions
from ..outputs import Origin
from ..problems import about
from ..sources import Source
from ..tabular.tissue import on_tissue
from . import labels
from .coordinates import Coordinates, find_coordinates, place_by_table
from .counts import SIMULATED_TRUTH, background_rows, find_counts, is_simulated, to_canonical
from .depth import check_planes, unused_depths
from .features import find_genes
from .images import read_image
from .slides import find_slides


def clean(
    loaded: Loaded, source: Source, options: ReadOptions
) -> tuple[AnnData, dict[str, Any], Origin]:
    """Return the clean AnnData, its summary, and its origin. This alters `loaded`."""
    n_spots, n_genes = loaded.adata.shape
    if n_spots == 0 or n_genes == 0:
        raise InputError(f"it has {counted(n_spots, 'spot')} and {counted(n_genes, 'gene')}")
    spots = _cut_to_tissue(loaded, on_tissue(loaded.adata.obs))
    if isinstance(options.coordinates, Path) and options.coordinates != source.spots:
        spots[spots] = _cut_to_tissue(loaded, place_by_table(loaded, options.coordinates))
    counts, on_counts = find_counts(loaded.adata, options.counts, loaded.counts_from or "X")
    matrix = to_canonical(counts.matrix)
    if not is_simulated(loaded.adata):
        cells = _cut_background(loaded, matrix)
        if not cells.all():
            spots[spots] = cells
            matrix = matrix[cells]
    whole = loaded.adata
    remarks = loaded.remarks
    # An AnnData that never was a file may have columns of lists or shapes, which cannot be counted.
    whole.obs = whole.obs.loc[:, [_is_countable(values) for _, values in whole.obs.items()]]
    if is_simulated(whole) and "slide" in whole.obs and not (options.slide or options.one_slide):
        options = options.model_copy(update={"slide": "slide"})
    obs, truths = _annotations(whole, source, options, loaded.split, remarks)
    coordinates, coordinates_from = _coordinates(loaded, source, options)

    remarks += on_counts
    from_raw = counts.where == "raw.X"
    var = whole.raw.var if from_raw else whole.var
    genes, not_genes = find_genes(var)
    if not genes.any():
        raise InputError(f"it has no genes, only {', '.join(not_genes)}")

    adata = AnnData(
        matrix if genes.all() else matrix[:, genes],
        obs=obs.set_axis(_unique(whole.obs_names, "spot", remarks)),
        var=pd.DataFrame(index=_unique(gene_names(var)[genes], "gene", remarks)),
        obsm={"spatial": coordinates},
        uns={"truths": truths, "library_size": True},
    )
    slides = find_slides(whole, coordinates, adata, options)
    if slides.values is not None:
        adata.obs["slide"] = slides.values
    remarks += slides.remarks
    if not options.one_slide:
        remarks += check_planes(coordinates, slides.values)
    if is_simulated(whole):
        _carry_simulation(whole, adata)
    if options.image:
        adata.uns["image"], on_image = read_image(
            options.image, options.image_scale, coordinates, source.platform
        )
        remarks += on_image
    elif _is_image(whole.uns.get("image")):  # as the catalogue's sections have
        adata.uns["image"] = whole.uns["image"]

    summary = {
        "platform": source.platform,
        **_describe(adata),
        "counts_from": counts.where,
        "coordinates_from": coordinates_from,
        "slides_from": slides.source,
        "label_candidates": labels.label_candidates(whole.obs),
        "dropped": loaded.dropped + not_genes,
        "remarks": remarks,
    }
    empty = summary["n_empty_spots"]
    if empty == adata.n_obs:
        remarks.append("no counts at all")
    elif empty:
        remarks.append(f"{counted(empty, 'spot')} with no counts")
    return adata, summary, Origin.of(whole, spots, genes, from_raw=from_raw)


def _is_countable(values: pd.Series) -> bool:
    return all(pd.api.types.is_hashable(value) for value in values.iloc[:100])


def _is_image(value: object) -> bool:
    return isinstance(value, Mapping) and {"pixels", "pixels_per_unit"} <= set(value)


def _cut_to_tissue(loaded: Loaded, spots: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if not spots.any():
        raise InputError("every spot is marked as outside the tissue")
    if not spots.all():
        loaded.adata = loaded.adata[spots].copy()
        loaded.dropped.append(f"{counted(int((~spots).sum()), 'spot')} outside the tissue")
    return spots


def _cut_background(loaded: Loaded, counts: Any) -> NDArray[np.bool_]:
    """Drop any row that stands for everything outside the cells, and say which rows are left."""
    totals = (counts @ np.ones(counts.shape[1], np.float32)).astype(np.float64)
    background = background_rows(totals)
    if background.any():
        names = loaded.adata.obs_names[background]
        loaded.dropped.append(
            f"{counted(len(names), 'row')} with {totals[background].sum() / totals.sum():.0%} of "
            f"all counts, taken for everything outside the cells: {', '.join(map(repr, names[:3]))}"
        )
        loaded.adata = loaded.adata[~background].copy()
    return ~background


def _annotations(
    whole: AnnData, source: Source, options: ReadOptions, split: str | None, remarks: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns of the clean `obs`, and the names of those that are truths."""
    truths: dict[str, pd.Series] = {}
    if options.labels:
        dividers = [column for column in (options.slide, split) if column]
        values, name, on_join = labels.labels_from_table(
            whole.obs, options.labels, options.label, dividers
        )
        truths[name] = values
        remarks += on_join
    elif options.label:
        truths[options.label] = labels.obs_column(whole.obs, options.label, "label")
    elif is_simulated(whole):
        for name in map(str, whole.uns.get("truths", ())):
            truths[name] = labels.obs_column(whole.obs, name, "label")
    if "slide" in truths or options.slide in truths:
        raise InputError(
            "methods are told the slide, so the label cannot be it or be named 'slide'"
        )

    obs = pd.DataFrame(index=range(whole.n_obs))
    for name, values in truths.items():
        with about(options.labels or source.matrix):
            obs[name], on_labels = labels.to_labels(values, name)
        remarks += on_labels
    return obs, list(truths)


def _coordinates(loaded: Loaded, source: Source, options: ReadOptions) -> tuple[Coordinates, str]:
    # A table, or the columns named in one, has been joined already.
    choice = None if source.spots or isinstance(options.coordinates, Path) else options.coordinates
    if choice is None and loaded.coordinates_from:
        coordinates, _ = find_coordinates(loaded.adata, "spatial")
        where = loaded.coordinates_from
    else:
        coordinates, where = find_coordinates(loaded.adata, choice)
    varies = np.ptp(coordinates, axis=0) > 0
    if len(coordinates) > 1 and not varies.any():
        raise InputError(f"{where} puts every spot at the same position")
    if len(varies) == 3 and not varies[2]:
        loaded.dropped.append("the third coordinate, which is the same for every spot")
        coordinates = coordinates[:, :2].copy()
    if len(varies) == 2 and not isinstance(options.coordinates, str):
        loaded.remarks += unused_depths(loaded.adata.obs, loaded.adata.obsm)
    return coordinates, where


def _unique(names: pd.Index, kind: str, remarks: list[str]) -> pd.Index:
    names = pd.Index(names.astype(object).fillna("").astype(str)).rename(None)
    if not names.is_unique:
        repeats = counted(int(names.duplicated().sum()), f"repeated {kind} name")
        remarks.append(f"{repeats}: kept apart, by position")
    return make_index_unique(names)


def _carry_simulation(whole: AnnData, adata: AnnData) -> None:
    """Keep what a simulation is scored against."""
    if adata.n_vars != whole.n_vars:
        raise InputError("the counts of this simulation no longer have the genes of its truth")
    for name in SIMULATED_TRUTH:
        if name in whole.layers:
            adata.layers[name] = whole.layers[name]
    if "spatial" in whole.var:
        adata.var["spatial"] = whole.var["spatial"].to_numpy()
    if {"strength", "family"} <= set(whole.var):  # strengths are compared only within a family
        for name in ("strength", "family"):
            adata.var[name] = whole.var[name].to_numpy()
    if "marked" in whole.obs and "marked" not in adata.obs:
        adata.obs["marked"] = whole.obs["marked"].to_numpy()
    for key in ("simulation", "corruption"):
        if key in whole.uns:
            adata.uns[key] = whole.uns[key]
    adata.uns["library_size"] = bool(whole.uns.get("library_size", True))


def _describe(adata: AnnData) -> dict[str, Any]:
    total = float(adata.X.data.sum(dtype=np.float64))
    positions = zip("xyz", adata.obsm["spatial"].T, strict=False)
    image = adata.uns.get("image")
    return {
        "n_spots": adata.n_obs,
        "n_genes": adata.n_vars,
        "total_counts": int(total) if total.is_integer() else total,
        "n_empty_spots": int((np.diff(adata.X.indptr) == 0).sum()),
        **{f"{axis}_range": [float(v.min()), float(v.max())] for axis, v in positions},
        "labels": {name: len(adata.obs[name].cat.categories) for name in adata.uns["truths"]},
        "n_slides": len(adata.obs["slide"].cat.categories) if "slide" in adata.obs else 1,
        "image": _describe_image(image) if image else None,
    }


def _describe_image(image: Mapping[str, Any]) -> dict[str, Any]:
    height, width = image["pixels"].shape[:2]
    return {"width": width, "height": height, "pixels_per_unit": float(image["pixels_per_unit"])}
