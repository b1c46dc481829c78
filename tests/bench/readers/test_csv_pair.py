import gzip

import numpy as np
import pandas as pd
import pytest

COUNTS = """barcode,Gad1,Sst,Mbp,Plp1
AAAC-1,0,3,120,1
AAAG-1,5,0,0,2
AACT-1,1,1,25,0
AAGG-1,0,0,7,9
ACGT-1,2,4,0,0
"""
COORDINATES = """barcode,y,x,domain
ACGT-1,7.0,140.0,L2
AAAC-1,200.0,10.0,L1
AAAG-1,30.0,20.0,L1
AACT-1,40.0,300.0,L2
AAGG-1,55.0,45.0,WM
"""


@pytest.fixture
def pair(write):
    def folder(counts=COUNTS, coordinates=COORDINATES):
        write("coordinates.csv", coordinates)
        return write("counts.csv", counts).parent

    return folder


def test_both_tables_read_the_same_however_they_were_saved(tiny, read, pair, resave):
    section = read(pair(resave(COUNTS), resave(COORDINATES)), label="domain")
    tiny.check(section)
    assert tuple(section.adata.obs_names) == tiny.spots
    assert tuple(section.adata.obs["domain"]) == tiny.domains


def test_genes_may_be_the_rows(tiny, read, pair):
    counts = pd.DataFrame(tiny.counts.T, index=list(tiny.genes), columns=list(tiny.spots))
    section = read(pair(counts.to_csv()))
    tiny.check(section)
    assert tuple(section.adata.var_names) == tiny.genes


def test_files_of_any_name_are_paired_by_the_option(tiny, read, refusal, write, tmp_path):
    counts = tmp_path / "a.tsv.gz"
    counts.write_bytes(gzip.compress(COUNTS.replace(",", "\t").encode()))
    tiny.check(read(counts, coordinates=write("b.csv", COORDINATES)))
    assert "name it with `coordinates`" in refusal(counts)


def test_files_of_several_samples_are_not_paired_by_guess(tiny, read, refusal, pair, write):
    counts = pair() / "counts.csv"
    tiny.check(read(counts))
    write("counts_2.csv", COUNTS)
    assert "name it with `coordinates`" in refusal(counts)


def test_blocks_join_up(tiny, read, pair, monkeypatch):
    monkeypatch.setattr("tissuebench.bench.readers.tabular.text_matrix._BLOCK_VALUES", 5)
    tiny.check(read(pair()))


def test_a_count_is_read_as_python_reads_it_however_it_is_written(read, pair):
    cells = ["3", "3.0", "3.5", "3.05", "3.00", "30", "300", "30.0", "3e1", "03", " 3", ".3", "3."]
    rows = [f"barcode,{','.join(f'G{number}' for number in range(len(cells)))}"]
    rows += [f"AAAC-1,{','.join(cells)}", f"AAAG-1,{','.join(reversed(cells))}"]
    adata = read(pair("\n".join(rows)), counts="X").adata
    expected = np.array([float(cell) for cell in cells], np.float32)
    np.testing.assert_array_equal(adata.X.toarray(), [expected, expected[::-1]])


def test_coordinates_are_read_to_the_last_digit(read, pair):
    section = read(pair(coordinates=COORDINATES.replace("140.0", "1898.8149169921874")))
    assert section.adata.obsm["spatial"][-1, 0] == 1898.8149169921874


def test_spots_that_the_counts_lack_are_reported(tiny, read, pair):
    section = read(pair(COUNTS.replace("ACGT-1,2,4,0,0\n", "")))
    np.testing.assert_array_equal(section.adata.obsm["spatial"], tiny.xy[:4])
    assert "dropped 1 row of coordinates.csv with no match in counts.csv" in section.notes


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        (COUNTS[:-5], "line 6 has 3 cells where the header has 5; the file may be truncated"),
        (COUNTS.replace(",25,", ",,"), "line 4 has an empty cell under 'Mbp'"),
        (COUNTS.replace(",25,", ",-,"), "line 4 has '-' under 'Mbp'"),
        (COUNTS.replace(",25,", ",x.0,"), "line 4 has 'x.0' under 'Mbp'"),
        (COUNTS.replace(",25,", ",").replace(",7,", ",7,7,"), "line 4 has 4 cells"),
        (COUNTS.replace(",120,", ',"1,200",'), "line 2 has '1,200' under 'Mbp'"),
        (COUNTS.replace(",25,", ",-25,"), "negative values, such as -25"),
        (COUNTS.replace(",25,", ",2.5,"), "fractions, such as 2.5"),
        (COUNTS.replace("Plp1", "Total"), "'Total' would be read as counts of a gene"),
        (COUNTS.replace("Plp1", "cluster"), "'cluster' would be read as counts of a gene"),
        (COUNTS.replace("Gad1,Sst", "x,y"), "'x', 'y' would be read as counts of a gene"),
        (COUNTS.replace("Sst", ""), "a column has values but no name"),
        (COUNTS.partition("\n")[2], "no header"),
        (COUNTS.partition("\n")[0], "no rows"),
        ("Gad1,0,5,1,0,2\nSst,3,0,1,0,4\n", "it has no header"),
        ("Gad1,Sst\n0,3\n5,0\n0,1\n", "no column of spot names"),
        ("barcode,Gad1,Sst\n,0,3\n,5,0\n", "its column of names, 'barcode', is empty"),
    ],
)
def test_faults_in_the_counts_are_named(refusal, pair, counts, cause):
    message = refusal(pair(counts))
    assert "counts.csv: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("coordinates", "cause"),
    [
        (COORDINATES.replace("AAGG-1,55.0,45.0,WM\n", ""), "no coordinates for 1 of 5 spots"),
        (COORDINATES.replace("55.0", "NA"), "such as 'NA' for 'AAGG-1'"),
        (COORDINATES + "AAGG-1,1.0,2.0,WM\n", "'AAGG-1' has several rows that disagree"),
        (COORDINATES.replace("y,x", "row,col"), "no columns named x and y"),
        ("x,y\n" + "1,2\n" * 5, "never matched by their order"),
        ("1.5,2\n3,4.5\n", "no header and no barcodes"),
        (COORDINATES.partition("\n")[2], "no header: it starts with 'ACGT-1'"),
        (COORDINATES.replace(".0", "").replace("140", '"1,400"'), "decimal or thousands"),
        (COORDINATES.replace(".0", "").replace(",", ";").replace("140", "1.400"), "or thousands"),
    ],
)
def test_faults_in_the_coordinates_are_named(refusal, pair, coordinates, cause):
    message = refusal(pair(coordinates=coordinates))
    assert "coordinates.csv: " in message
    assert cause in message


def test_coordinates_without_a_header_are_x_then_y(tiny, read, pair):
    table = pd.DataFrame(tiny.xy, index=list(tiny.spots))
    tiny.check(read(pair(coordinates=table[::-1].to_csv(header=False))))
    tiny.check(read(pair(coordinates=tiny.positions().to_csv(header=False, index=False))))


class TestSpotsNamedByPlace:
    @pytest.fixture
    def counts(self, write):
        return write("A1.tsv", "\tSst\tMbp\n3x7\t1\t2\n7x3\t3\t4\n10x13\t5\t6\n")

    def test_the_names_are_enough(self, read, counts):
        assert read(counts.parent).adata.obsm["spatial"].tolist() == [[3, 7], [7, 3], [10, 13]]

    def test_a_table_is_joined_on_x_and_y_and_gives_pixels(self, read, write, counts):
        rows = "x y pixel_x pixel_y\n7 3 71 32\n9 9 90 90\n10 13 99 131\n3 7 29 68\n"
        write("A1_selection.tsv", rows.replace(" ", "\t"))
        assert read(counts).adata.obsm["spatial"].tolist() == [[29, 68], [71, 32], [99, 131]]

    def test_labels_are_joined_on_rounded_places(self, read, write, counts):
        rows = "Row.names,x,y,kind\n71x32,7.1,2.96,b\n29x68,2.9,7.02,a\n99x131,NA,NA,c\n"
        labels = read(counts, labels=write("kinds.csv", rows), label="kind").adata.obs["kind"]
        assert labels.dropna().to_dict() == {"3x7": "a", "7x3": "b"}

    def test_a_whole_array_is_cut_to_the_selection(self, read, refusal, write, counts):
        write("A1_selection.tsv", "x,y,new_x,new_y\n7,3,7.1,3.2\n3,7,2.9,7.3\n")
        assert "no coordinates for 1 of 3 spots" in refusal(counts)
        rows = (f"{x}x{y},{x},{y}\n" for x in range(2, 33) for y in range(2, 35))
        adata = read(write("A1.tsv", ",Sst,Mbp\n" + "".join(rows))).adata
        assert adata.X.toarray().tolist() == [[3, 7], [7, 3]]
        assert adata.obsm["spatial"].tolist() == [[2.9, 7.3], [7.1, 3.2]]
