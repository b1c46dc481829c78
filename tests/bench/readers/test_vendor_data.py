"""Real vendor folders, against totals from code that shares nothing with the readers."""

import csv
import gzip
import shutil

import h5py
import pytest

from tissuebench.bench.readers import source_files


def hdf5_totals(folder):
    (path,) = folder.rglob("*.h5")
    with h5py.File(path) as file:
        matrix = file["matrix"]
        is_gene = matrix["features/feature_type"][:] == b"Gene Expression"
        total = matrix["data"][:][is_gene[matrix["indices"][:]]].sum()
        return len(matrix["barcodes"]), is_gene.sum(), total


def mtx_totals(folder):
    _, size, *entries = next(folder.rglob("matrix.mtx")).read_text().splitlines()
    genes, spots, _ = map(int, size.split())
    return spots, genes, sum(int(entry.split()[2]) for entry in entries)


def csv_totals(path, n_ids, control):
    with path.open() as text:
        header, *rows = csv.reader(text)
    n_genes = sum(not name.startswith(control) for name in header[n_ids:])
    assert all(name.startswith(control) for name in header[n_ids + n_genes :])
    cells = [row[n_ids : n_ids + n_genes] for row in rows if row[n_ids - 1] != "0"]
    return len(cells), n_genes, sum(sum(map(int, cell)) for cell in cells)


def cosmx_totals(folder):
    return csv_totals(next(folder.glob("*exprMat_file.csv")), 2, "NegPrb")


def merscope_totals(folder):
    return csv_totals(folder / "cell_by_gene.csv", 1, "Blank")


def gem_totals(folder):
    with gzip.open(next(folder.glob("*.gem.gz")), "rt") as text:
        _, *rows = csv.reader(text, delimiter="\t")
    bins = {(int(x) // 50, int(y) // 50) for _, x, y, _ in rows}
    return len(bins), len({row[0] for row in rows}), sum(int(row[3]) for row in rows)


FOLDERS = {
    "cosmx_lung9_rep1": ("CosMx", cosmx_totals),
    "cosmx_quarter_toy": ("CosMx", cosmx_totals),
    "merscope_toy": ("MERSCOPE", merscope_totals),
    "stereoseq": ("Stereo-seq", gem_totals),
    "visium_hd_toy": ("Visium HD", hdf5_totals),
    "visium_v1_seurat": ("Visium", hdf5_totals),
    "visium_v2_mtx_toy": ("Visium", mtx_totals),
    "xenium_mouse_brain": ("Xenium", hdf5_totals),
    "xenium_toy": ("Xenium", hdf5_totals),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_totals(real_data, read, name):
    platform, totals = FOLDERS[name]
    folder = real_data / "vendor" / name
    summary = read(folder).summary
    assert summary["platform"] == platform
    assert (summary["n_spots"], summary["n_genes"], summary["total_counts"]) == totals(folder)


def test_xenium_cells_have_the_totals_and_places_of_their_own_rows(real_data, read):
    folder = real_data / "vendor/xenium_mouse_brain"
    adata = read(folder).adata
    with gzip.open(folder / "cells.csv.gz", "rt") as text:
        rows = {row["cell_id"]: row for row in csv.DictReader(text)}
    cells = [rows[name] for name in adata.obs_names]
    assert adata.X.sum(axis=1).A1.tolist() == [int(cell["transcript_counts"]) for cell in cells]
    assert adata.obsm["spatial"][:, 0].tolist() == [float(cell["x_centroid"]) for cell in cells]


def test_a_section_with_no_counts_loads_and_says_so(real_data, read):
    assert "no counts at all" in read(real_data / "vendor/visium_hd_toy").notes


@pytest.mark.parametrize("share", [0, 0.45])
@pytest.mark.parametrize("name", [name for name in FOLDERS if name != "cosmx_lung9_rep1"])
def test_any_file_cut_short_is_refused_by_name(real_data, tmp_path, refusal, name, share):
    folder = shutil.copytree(
        real_data / "vendor" / name, tmp_path / name, copy_function=shutil.copyfile
    )
    files = source_files(folder)
    assert files
    for file in files:
        intact = file.read_bytes()
        file.write_bytes(intact[: int(share * len(intact))])
        message = refusal(folder)
        assert str(file.parent) in message
        assert ("truncated" if share else "the file is empty") in message
        file.write_bytes(intact)
