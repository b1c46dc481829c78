import numpy as np
import pytest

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
    monkeypatch.setattr("tissuebench.bench.readers.platforms.stereoseq._BLOCK_ROWS", request.param)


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
        (ROWS.replace("\t3\t2\t", "\t-1\t2\t"), "negative values"),
        (ROWS.replace("MIDCount", "Reads"), "unknown column 'MIDCount'"),
        (ROWS.partition("\n")[0], "no rows"),
    ],
)
def test_faults_are_named(refusal, write, text, cause):
    assert cause in refusal(write("chip.gem", text))
