"""The step that makes a dataset once for all methods, with its truth kept apart from its input."""

import hashlib
import json
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import io, sparse

from ...methods.preprocess import is_counts, row_blocks, spot_totals
from ...simulators import SIMULATORS, corrupt
from ..arrays import save_array
from ..errors import InputError
from ..files import atomic, write_text
from ..hashing import derive_seed, file_stamp
from ..readers import ReadOptions, read_section
from ..results.records import DatasetRecord
from ..results.stored import Truth
from ..study.specs import DatasetSpec
from ..worker.channel import Channel

HELD_OUT_SHARE = 0.1
TRUTH_LAYERS = {"counts": "truth", "means": "means", "held_out": "held_out"}


def prepare(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    spec, seed = DatasetSpec.model_validate(request["dataset"]), request["seed"]
    target = Path(request["target"])
    adata = _source(spec, seed)
    if touched := [name for name, was in spec.stamps.items() if file_stamp(Path(name)) != was]:
        raise InputError(f"{touched[0]} changed while the study ran; run the study again")
    if spec.corruption:
        adata = corrupt(adata, seed=derive_seed(seed, "corruption"), **spec.corruption)
    if spec.task == "imputation" and not {"truth", "means"} & set(adata.layers):
        adata.X, adata.layers["held_out"] = split_counts(adata.X, derive_seed(seed, "split"))

    # Files are often sorted by label or by position, so even the order would tell something.
    order = np.random.default_rng(derive_seed(seed, "order")).permutation(adata.n_obs)
    blind = without_truth(adata, order)
    truth = _truth(adata, order, spot_totals(blind.X))
    with atomic(target / "input/data.h5ad") as partial:
        blind.write_h5ad(partial)
    truth.save(target)
    fingerprint = hashlib.sha256()
    _hash_into(fingerprint, blind.X, truth.coordinates, truth.labels)
    matrices = [name for name, layer in TRUTH_LAYERS.items() if layer in adata.layers]
    matrices = matrices if spec.task == "imputation" else []
    for name in matrices:
        matrix = adata.layers[TRUTH_LAYERS[name]][order]
        save_array(target / "truth" / name, matrix)
        _hash_into(fingerprint, matrix)

    occupied = truth.input_totals[truth.input_totals > 0]
    if not len(occupied):
        raise InputError("the dataset has no counts at all")
    clean = spot_totals(adata.layers.get("truth", adata.X))
    return DatasetRecord(
        digest=fingerprint.hexdigest()[:16],
        n_spots=adata.n_obs,
        n_genes=adata.n_vars,
        classes={name: len(column.categories) for name, column in _labels(adata).items()},
        matrices=matrices,
        spot_total=float(np.median(clean[clean > 0])) if adata.uns["library_size"] else None,
    ).model_dump()


def _source(spec: DatasetSpec, seed: int) -> Any:
    if spec.simulator:
        simulator = SIMULATORS[spec.simulator]
        return simulator.simulate(simulator.settings.model_validate(spec.settings), seed=seed)
    return read_section(str(spec.path), ReadOptions.model_validate(spec.settings)).adata


def split_counts(counts: Any, seed: int) -> tuple[Any, Any]:
    """Hold out a tenth of the molecules, as a truth for data that have none (Batson et al.)."""
    if not is_counts(counts):
        raise InputError("imputation needs a truth, or counts that can be split to make one")
    kept = sparse.csr_matrix(counts, dtype=np.float32, copy=True)
    held_out = kept.copy()
    held_out.data[:] = np.random.default_rng(seed).binomial(kept.data.astype(int), HELD_OUT_SHARE)
    kept.data -= held_out.data
    # A stored zero in the input would give away that a molecule was held out there.
    kept.eliminate_zeros()
    held_out.eliminate_zeros()
    return kept, held_out


def without_truth(adata: Any, order: Any) -> Any:
    """All that a method gets: counts and their kind, coordinates, gene names, slides, image."""
    # Plain object names are what every version of anndata can read.
    spots = pd.Index([f"spot{index}" for index in range(adata.n_obs)], dtype=object)
    blind = anndata.AnnData(
        adata.X[order].astype(np.float32, copy=False),
        obs=pd.DataFrame(index=spots),
        var=pd.DataFrame(index=pd.Index(list(adata.var_names), dtype=object)),
        obsm={"spatial": adata.obsm["spatial"][order]},
        uns={key: adata.uns[key] for key in ("library_size", "image") if key in adata.uns},
    )
    if "slide" in adata.obs:
        blind.obs["slide"] = pd.Categorical(adata.obs["slide"].cat.codes.to_numpy()[order])
    return blind


def _labels(adata: Any) -> dict[str, Any]:
    columns = adata.uns.get("truths", [])
    return {
        str(name): pd.Categorical(adata.obs[name]).remove_unused_categories() for name in columns
    }


def _truth(adata: Any, order: Any, input_totals: Any) -> Truth:
    labels = _labels(adata).values()
    slides = adata.obs["slide"].cat.codes if "slide" in adata.obs else np.zeros(adata.n_obs)
    patterned = np.asarray(adata.var.get("spatial", np.zeros(adata.n_vars)), dtype=bool)
    return Truth(
        names=np.asarray(adata.obs_names, dtype=str)[order],
        genes=np.asarray(adata.var_names, dtype=str),
        coordinates=adata.obsm["spatial"][order],
        slides=np.asarray(slides, dtype=np.int32)[order],
        labels=np.array([column.codes[order] for column in labels], dtype=np.int32),
        class_names=np.array([name for column in labels for name in column.categories], dtype=str),
        input_totals=input_totals,
        scored_genes=patterned if patterned.any() else ~patterned,
        marked=np.asarray(adata.obs.get("marked", np.zeros(adata.n_obs)), dtype=bool)[order],
    )


def _hash_into(fingerprint: Any, *arrays: Any) -> None:
    for array in arrays:
        for block in row_blocks(array) if array.ndim == 2 else [array]:
            if sparse.issparse(block):
                block = block.sorted_indices()
                parts = [block.indptr, block.indices, block.data]
            else:
                parts = [block]
            for part in parts:
                # In single precision, so that a machine's last digits do not count as other data.
                fingerprint.update(np.ascontiguousarray(part, dtype=np.float32))


def export_text(request: dict[str, Any], channel: Channel) -> None:
    """Add plain files to a dataset's input, for commands. `names.json` comes last, as the sign."""
    folder = Path(request["input"])
    adata = anndata.read_h5ad(folder / "data.h5ad")
    with atomic(folder / "counts.mtx") as partial:
        io.mmwrite(partial, sparse.coo_matrix(adata.X), symmetry="general")
    coordinates = adata.obsm["spatial"]
    spots = adata.obs.assign(**dict(zip("xyz", coordinates.T, strict=False)))
    write_text(folder / "spots.csv", spots.to_csv(index_label="spot"))
    write_text(folder / "genes.csv", adata.var.to_csv(index_label="gene"))
    names = {"spots": list(adata.obs_names), "genes": list(adata.var_names)}
    write_text(folder / "names.json", json.dumps(names))
