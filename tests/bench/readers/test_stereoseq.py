import h5py
import numpy as np
import pandas as pd
import pytest

from tissuebench.bench.readers.platforms.stereoseq import gef, gem, sums

HEADER = "#FileFormat=GEMv0.1\n#BinSize=1\n#Stereo-seqChip=SS2\n#OffsetX=100\n#OffsetY=200\n"
ROWS = """geneID x y MIDCount ExonCount CellID
nan 60 10 4 4 7
Sst 0 0 1 1 3
Sst 49 48 3 2 3
Sst 50 0 70000 9 0
Gad1 4 8 4 0 3
Sst 64 14 4 1 7
""".replace(" ", "\t")
WITHOUT_CELLS = "".join(line.rpartition("\t")[0] + "\n" for line in ROWS.splitlines())


@pytest.fixture(autouse=True, params=[1, 4, 1000], ids="blocks of {}".format)
def _block_rows(request, monkeypatch):
    for module in (gem, gef):
        monkeypatch.setattr(module, "_BLOCK_ROWS", request.param)
    monkeypatch.setattr(sums, "_MIN_WAITING_RECORDS", request.param)


@pytest.mark.parametrize("total", ["MIDCount", "MIDCounts", "UMICount"])
def test_bins_sum_the_total_alone_and_add_the_offset(read, write, total):
    adata = read(write("chip.gem", HEADER + WITHOUT_CELLS.replace("MIDCount", total))).adata
    assert list(adata.var_names) == ["Gad1", "Sst", "nan"]
    assert list(adata.obs_names) == ["100_200", "150_200"]
    np.testing.assert_array_equal(adata.X.toarray(), [[4, 4, 0], [0, 70004, 4]])
    np.testing.assert_array_equal(adata.obsm["spatial"], [[124.5, 224.5], [174.5, 224.5]])


@pytest.mark.parametrize("cell", ["CellID", "label"])
def test_cells_lie_at_the_mean_of_their_molecules(read, write, cell):
    section = read(write("chip.tsv", HEADER + ROWS.replace("CellID", cell)))
    assert list(section.adata.obs_names) == ["3", "7"]
    np.testing.assert_array_equal(section.adata.X.toarray(), [[4, 4, 0], [0, 4, 4]])
    np.testing.assert_array_equal(section.adata.obsm["spatial"], [[120.375, 222], [162, 212]])
    assert section.summary["dropped"] == ["70,000 counts outside any cell"]


@pytest.mark.parametrize(
    ("header", "cell", "far", "cells"),
    [
        ("#BinType=CellBin\n", "CellID", 30, ["0", "1"]),
        ("#BinSize=1\n", "CellID", 4, ["0", "1"]),  # As older geftools writes cells.
        ("", "CellID", 30, ["1"]),
        ("#BinType=CellBin\n", "CellID", 900, ["1"]),
        ("", "label", 4, ["1"]),
    ],
)
def test_number_zero_is_a_cell_or_the_background(read, write, header, cell, far, cells):
    rows = f"geneID x y MIDCount {cell}\nSst 0 0 1 0\nSst {far} 0 1 0\nSst 9 9 2 1\nSst 9 13 2 1\n"
    section = read(write("chip.gem", header + rows.replace(" ", "\t")))
    assert list(section.adata.obs_names) == cells
    assert section.summary["total_counts"] == (6 if "0" in cells else 4)


@pytest.mark.parametrize(
    "text",
    [
        ROWS.replace("\n", "\r\n"),
        ROWS.replace("\n", "\r"),
        ROWS.replace("\nSst", "\n\nSst"),
        ROWS.replace("\nGad1", "\n\t\t\t\t\t\nGad1"),
        ROWS.replace("\nSst\t49", "\n\nSst\t49").replace("\t64\t", "\t64.0\t"),
        ROWS.rstrip(),
    ],
    ids=["CRLF", "CR", "blank lines", "a row of empty cells", "a late decimal", "no last newline"],
)
def test_each_row_counts_once_however_the_file_was_saved(read, write, text):
    adata = read(write("chip.gem", text), bin_size=50).adata
    np.testing.assert_array_equal(adata.X.toarray(), [[4, 4, 0], [0, 70004, 4]])


def test_rows_in_any_order_sum_as_in_a_pivot_table(read, write):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(1, 9, (60, 4)), columns=["geneID", "x", "y", "MIDCount"])
    rows["geneID"] = "G" + rows["geneID"].astype(str)
    adata = read(write("chip.gem", rows.to_csv(sep="\t", index=False)), bin_size=2).adata
    bins = [rows["x"] // 2 * 2, rows["y"] // 2 * 2]
    expected = rows.pivot_table("MIDCount", bins, "geneID", aggfunc="sum", fill_value=0)
    assert list(adata.obs_names) == [f"{x}_{y}" for x, y in expected.index]
    assert list(adata.var_names) == list(expected.columns)
    np.testing.assert_array_equal(adata.X.toarray(), expected)


def test_a_bin_size_overrides_the_cells(read, write):
    adata = read(write("chip.gem", ROWS), bin_size=100).adata
    np.testing.assert_array_equal(adata.X.toarray(), [[4, 70008, 4]])


def test_ids_that_share_a_symbol_stay_apart(read, write):
    text = "geneID geneName x y MIDCount\nE2 Sst 1 1 2\nE1 Sst 1 1 1\nE3  1 1 3\n"
    adata = read(write("chip.gem", text.replace(" ", "\t"))).adata
    assert list(adata.var_names) == ["Sst", "Sst-1", "E3"]
    np.testing.assert_array_equal(adata.X.toarray(), [[1, 2, 3]])


def test_a_binned_file_is_not_binned_again(read, refusal, write):
    path = write("chip.gem", "#BinSize=20\n" + WITHOUT_CELLS)
    assert read(path).adata.n_obs == 6
    assert "already in bins of 20" in refusal(path, bin_size=100)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROWS[:-8], "row 6 lacks a value"),
        (ROWS.replace("\t3\t2\t", "\t3\t\t"), "row 3 lacks a value"),
        (ROWS.replace("\t64\t", "\tNA\t"), "row 6 lacks a value or has text for a number"),
        (ROWS.replace("\t3\t2\t", "\t-1\t2\t"), "negative values"),
        (WITHOUT_CELLS.replace("\t64\t", "\tinf\t"), "non-finite"),
        (ROWS.replace("\t9\t0", '\t9\t"0'), "EOF inside string"),
        (ROWS.replace("MIDCount", "Reads"), "unknown column 'MIDCount'"),
        (ROWS.partition("\n")[0], "no rows"),
        ("#Omics=Proteomics\n" + ROWS, "it holds proteomics, not counts of genes"),
    ],
)
def test_faults_are_named(refusal, write, text, cause):
    assert cause in refusal(write("chip.gem", text))


def write_bins(path, *, sizes=(1,), two_names=True, shift=(0, 0), minimum=(100, 200)):
    """The records of ROWS, in the types that geftools writes."""
    names = [("geneID", "S64"), ("geneName", "S64")] if two_names else [("gene", "S32")]
    genes = [("E3", "nan", 0, 1), ("E1", "Gad1", 5, 1), ("E2", "Sst", 1, 4)]
    genes = [gene[not two_names :] for gene in genes]
    rows = [(60, 10, 4), (0, 0, 1), (49, 48, 3), (50, 0, 70000), (64, 14, 4), (4, 8, 4)]
    with h5py.File(path, "w") as file:
        file.attrs["omics"] = np.array(["Transcriptomics"], "S32")
        for size in sizes:
            group = file.create_group(f"geneExp/bin{size}")
            group["gene"] = np.array(genes, [*names, ("offset", "u4"), ("count", "u4")])
            records = np.array(rows, [("x", "i4"), ("y", "i4"), ("count", "u4")])
            for axis, by in zip("xy", shift, strict=True):
                records[axis] = records[axis] // size * size + by
            group["expression"] = records
            group["expression"].attrs.update(minX=[minimum[0]], minY=[minimum[1]])
    return path


def write_cells(path):
    with h5py.File(path, "w") as file:
        file.attrs.update(offsetX=[100], offsetY=[200])
        fields = [("id", "u4"), ("x", "i4"), ("y", "i4"), ("offset", "u4"), ("geneCount", "u2")]
        file["cellBin/cell"] = np.array([(0, 5, 6, 0, 2), (1, 7, 8, 2, 0), (2, 1, 2, 2, 1)], fields)
        file["cellBin/gene"] = np.array([("Sst",), ("Mbp",)], [("geneName", "S32")])
        records = [(1, 300), (0, 2), (1, 5)]
        file["cellBin/cellExp"] = np.array(records, [("geneID", "u4"), ("count", "u2")])
    return path


class TestGef:
    @pytest.mark.parametrize("two_names", [True, False])
    @pytest.mark.parametrize("shift", [(0, 0), (100, 200)], ids=["offsets", "minima"])
    def test_square_bins_are_those_of_the_gem(self, tmp_path, read, two_names, shift):
        path = write_bins(tmp_path / "a.gef", sizes=(1, 100), two_names=two_names, shift=shift)
        adata = read(path).adata
        assert list(adata.var_names) == ["Gad1", "Sst", "nan"]
        np.testing.assert_array_equal(adata.X.toarray(), [[4, 4, 0], [0, 70004, 4]])
        np.testing.assert_array_equal(adata.obsm["spatial"], [[124.5, 224.5], [174.5, 224.5]])

    def test_without_bin_1_only_stored_sizes_serve(self, tmp_path, read, refusal):
        path = write_bins(tmp_path / "a.gef", sizes=(20, 100))
        assert "set `bin_size` to one of: 20, 100" in refusal(path)
        totals = read(path, bin_size=20).adata.X.sum(axis=1).A1
        assert totals.tolist() == [5, 70000, 3, 8]

    def test_cells(self, tmp_path, read, refusal, squeeze):
        path = squeeze(write_cells(tmp_path / "a.cellbin.gef"))
        adata = read(path).adata
        assert (list(adata.obs_names), list(adata.var_names)) == (list("012"), ["Sst", "Mbp"])
        np.testing.assert_array_equal(adata.X.toarray(), [[2, 300], [0, 0], [0, 5]])
        np.testing.assert_array_equal(adata.obsm["spatial"], [[105, 206], [107, 208], [101, 202]])
        assert "cells alone" in refusal(path, bin_size=50)

    def test_saws_folder_gives_the_bins_on_the_tissue(self, tmp_path, read):
        (folder := tmp_path / "outs/feature_expression").mkdir(parents=True)
        write_cells(folder / "C01.adjusted.cellbin.gef")
        for name in ("C01.gef", "C01.raw.gef", "C01.tissue.gef"):
            write_bins(folder / name)
        assert read(tmp_path).summary["counts_from"].startswith("C01.tissue.gef")

    def test_proteins_and_a_wrong_index_are_refused(self, tmp_path, refusal):
        with h5py.File(path := write_bins(tmp_path / "a.gef"), "r+") as file:
            file["geneExp/bin1/gene"][0] = ("E3", "nan", 0, 2)
        assert "does not add up to its 6 records" in refusal(path)
        with h5py.File(path, "r+") as file:
            file.attrs["omics"] = np.array(["Proteomics"], "S32")
        assert "it holds proteomics" in refusal(path)
