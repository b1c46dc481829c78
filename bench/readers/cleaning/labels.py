"""Reads the true labels, from a column or from a separate table."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ....simulators.metadata.spots import as_classes
from ...errors import InputError, unknown
from ...util.words import counted
from ..problems import about
from ..tabular.sections import join
from ..tabular.tables import UNNAMED, as_text, column, read_table

_MAX_CANDIDATE_CLASSES = 200
_PROBED = 2_000
_MEASUREMENT_WORDS = (
    "count", "array_", "area", "width", "height", "_px", "pxl_", "mean.", "max.", "n_genes",
)  # fmt: skip


def obs_column(obs: pd.DataFrame, name: str, kind: str) -> pd.Series:
    """Return a column that the user named. `kind` says in the error what it was for."""
    if name not in obs.columns:
        raise InputError(unknown(f"{kind} column", name, map(str, obs.columns)))
    return obs[name]


def to_labels(values: pd.Series, name: str) -> tuple[pd.Categorical, list[str]]:
    """Return the labels to score against, and remarks on them."""
    labels = as_classes(values)
    classes = labels.categories
    labelled = int(labels.notna().sum())
    if not labelled:
        raise InputError(f"no spot has a label in column {name!r}")
    if len(classes) > max(_MAX_CANDIDATE_CLASSES, labelled // 2):
        raise InputError(
            f"column {name!r} has {len(classes):,} different values for "
            f"{counted(labelled, 'spot')}, so it holds ids or measurements and not labels"
        )
    remarks = []
    unlabelled = len(labels) - labelled
    if unlabelled:
        words = sorted(set(as_text(values[labels.isna()])) - {""})
        written = f" (counting {', '.join(map(repr, words))})" if words else ""
        remarks.append(
            f"{counted(unlabelled, 'spot')} without a label{written}: fitted, not scored"
        )
    alike = classes[classes.str.lower().duplicated(keep=False)]
    if len(alike):
        remarks.append(f"labels that differ only in case are kept apart: {', '.join(alike[:6])}")
    return labels, remarks


def labels_from_table(
    obs: pd.DataFrame, path: Path, label: str | None, dividers: Collection[str] = ()
) -> tuple[pd.Series, str, list[str]]:
    """Return each spot's value in the table, the label's name, and remarks on the join."""

    def names_if_data(row: list[str]) -> list[str] | None:
        return ["barcode", label or "label"] if len(row) == 2 and row[0] in obs.index else None

    table = read_table(path, headerless=names_if_data)
    if label and table.attrs.get("headerless"):
        table = table.rename(columns={"label": label})
    with about(path):
        named = [column(table, label, kind="label column")] if label else []
        joined = join(
            obs, table.drop(columns=named), table[named] if named else table, dividers=dividers
        )
        rows = joined.rows
        key_columns = joined.key_columns
        others = named or [name for name in table.columns if name not in (*key_columns, UNNAMED)]
        others = [name for name in others if name not in joined.section_columns] or others
        if len(others) != 1:
            raise InputError(f"set `label` to one of its columns: {', '.join(table.columns)}")
        values = as_text(table[others[0]])
        if (rows < 0).all():
            raise InputError(f"none of its rows is a spot, such as {obs.index[0]!r}")
    remarks = [f"labels from {path.name} ({others[0]}), joined on {' and '.join(key_columns)}"]
    remarks += joined.remarks
    absent = int((rows < 0).sum())
    if absent:
        remarks.append(f"{path.name} has no row for {counted(absent, 'spot')}")
    if joined.strangers:
        extra = counted(len(joined.strangers), "row")
        remarks.append(f"{path.name} has {extra} for no spot, such as {joined.strangers[0]!r}")
    return pd.Series(np.append(values.to_numpy(), "")[rows]), label or others[0], remarks


def label_candidates(obs: pd.DataFrame) -> dict[str, int]:
    """List the columns that could be labels, with their numbers of classes."""
    candidates = {}
    for name, values in obs.items():
        # The first rows rule out most measurements, which are slow to count in full.
        if values.iloc[:_PROBED].nunique() > _MAX_CANDIDATE_CLASSES:
            continue
        distinct = values.drop_duplicates().dropna()
        if len(distinct) > min(_MAX_CANDIDATE_CLASSES, len(obs) - 1):
            continue
        is_number = pd.api.types.is_numeric_dtype(values)
        if is_number and ((distinct.astype(float) % 1).any() or _is_measurement(str(name))):
            continue
        classes = len(as_classes(distinct).categories)
        if classes > 1:
            candidates[str(name)] = classes
    return candidates


def _is_measurement(name: str) -> bool:
    lower = name.lower()
    return lower in ("x", "y", "z") or any(word in lower for word in _MEASUREMENT_WORDS)
