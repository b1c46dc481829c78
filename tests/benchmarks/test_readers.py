"""Reading must take less than three times the size of the sparse counts."""

import json
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest

from tissuebench.bench.readers import read_section

GENES = 18_000
READ_AND_REPORT = """
import json, re, sys
from tissuebench.bench.readers import read_section

section = read_section(sys.argv[1])
peak = re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())
print(json.dumps(section.summary | {"peak": int(peak[1]) * 1024}))
"""


def write_visium_hd(folder, bins, genes_per_bin):
    """Space Ranger's layout and types. Returns the total and the size as CSR float32."""
    folder = folder / "binned_outputs/square_008um"
    (folder / "spatial").mkdir(parents=True)
    side = int((1.4 * bins) ** 0.5)
    row, column = np.divmod(np.arange(side * side), side)
    barcodes = np.array([f"s_008um_{r:05}_{c:05}-1" for r, c in zip(row, column, strict=True)])
    pd.DataFrame(
        {
            "barcode": barcodes,
            "in_tissue": (np.arange(side * side) < bins).astype(np.uint8),
            "array_row": row,
            "array_col": column,
            "pxl_row_in_fullres": 29.2 * row,
            "pxl_col_in_fullres": 29.2 * column,
        }
    ).to_parquet(folder / "spatial/tissue_positions.parquet")

    rng = np.random.default_rng(0)
    entries, stride, total = bins * genes_per_bin, GENES // genes_per_bin, 0
    with h5py.File(folder / "filtered_feature_bc_matrix.h5", "w") as file:
        matrix = file.create_group("matrix")
        matrix["shape"] = (GENES, bins)
        matrix["barcodes"] = rng.permutation(barcodes[:bins]).astype("S")
        matrix["indptr"] = np.arange(bins + 1) * genes_per_bin
        matrix["features/id"] = matrix["features/name"] = np.arange(GENES).astype("S")
        matrix["features/feature_type"] = np.full(GENES, b"Gene Expression")
        storage = {"chunks": (80_000,), "compression": 1, "shuffle": True}
        data = matrix.create_dataset("data", (entries,), np.int32, **storage)
        indices = matrix.create_dataset("indices", (entries,), np.int64, **storage)
        for start in range(0, bins, 10_000):
            shape = (min(10_000, bins - start), genes_per_bin)
            block = slice(start * genes_per_bin, (start + shape[0]) * genes_per_bin)
            genes = stride * np.arange(genes_per_bin) + rng.integers(stride, size=shape)
            counts = rng.geometric(0.7, shape)
            indices[block], data[block] = genes.ravel(), counts.ravel()
            total += counts.sum()
    return total, 8 * entries + 4 * (bins + 1)


def test_reading_visium_hd_allocates_less_than_twice_its_sparse_size(tmp_path):
    total, sparse_size = write_visium_hd(tmp_path, bins=20_000, genes_per_bin=300)
    read_section(tmp_path)  # Imports are not the reader's memory.
    tracemalloc.start()
    try:
        summary = read_section(tmp_path).summary
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert summary["total_counts"] == total
    assert sparse_size < peak < 2 * sparse_size


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("genes_per_bin", [100, 300])
def test_half_a_million_bins(benchmark, tmp_path, genes_per_bin):
    total, sparse_size = write_visium_hd(tmp_path, 500_000, genes_per_bin)
    command = [sys.executable, "-c", READ_AND_REPORT, tmp_path]
    read = json.loads(benchmark.pedantic(subprocess.check_output, (command,)))
    print(f"\nsparse size {sparse_size / 2**20:.0f} MiB, peak {read['peak'] / 2**20:.0f} MiB")
    assert (read["n_spots"], read["n_genes"], read["total_counts"]) == (500_000, GENES, total)
    assert read["peak"] < 3 * sparse_size
