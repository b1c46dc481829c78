"""The reference covers every method, and its tables of settings match the methods' signatures.

To bring the tables up to date, run this file with TISSUEBENCH_TEST_REWRITE=1.
"""

import json
import os
import re
from pathlib import Path

import pytest

from tissuebench.bench.util.docstrings import described_parameters
from tissuebench.methods.contract import PROVIDED
from tissuebench.methods.registry import shipped_methods

PAGES = sorted((Path(__file__).parents[1] / "docs/reference").glob("*methods.md"))
METHODS = shipped_methods()


def defaults(name):
    parameters = METHODS[name].parameters.values()
    return {each.name: shown(each.default) for each in parameters if each.name not in PROVIDED}


def shown(value):
    if value is None:
        return "unset"
    return f'`"{value}"`' if isinstance(value, str) else json.dumps(value)


def rows_of(text):
    """Split a table into its header and its rows, each a list of cells."""
    header, _, *body = (
        [cell.strip() for cell in line[1:-1].split("|")] for line in text.splitlines()
    )
    return header, body


def table(rows):
    header, *body = (f"| {' | '.join(cells)} |\n" for cells in rows)
    return header + "|---" * len(rows[0]) + "|\n" + "".join(body)


def with_defaults(match):
    """Fill in the last column of a table that has a row for each method."""
    header, body = rows_of(match[0])
    for cells in body:
        listed = [f"`{key}` ({value})" for key, value in defaults(cells[0].strip("`")).items()]
        cells[-1] = ", ".join(listed)
    return table([header, *body])


def with_differences(match):
    """List the settings in which two forms of a method differ, and keep the page's meanings."""
    header, body = rows_of(match[0])
    meanings = {cells[0].strip("`"): cells[-1] for cells in body}
    first, second = (defaults(name.strip("`")) for name in header[1:3])
    rows = [
        [f"`{key}`", first[key], second[key], meanings.get(key, "")]
        for key in first
        if first[key] != second[key]
    ]
    return table([header, *rows])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_match_the_code(page):
    wanted = re.sub(r"(?m)^\|.* Settings \|\n(\|.*\n)+", with_defaults, page.read_text("utf-8"))
    wanted = re.sub(r"(?m)^\| Setting \|.*\n(\|.*\n)+", with_differences, wanted)
    if os.environ.get("TISSUEBENCH_TEST_REWRITE") == "1":
        page.write_text(wanted, "utf-8")
    assert page.read_text("utf-8") == wanted, "run this test with TISSUEBENCH_TEST_REWRITE=1"


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_is_described(name):
    """The manual leaves the settings to `tissuebench list`, which prints these descriptions."""
    described = set(described_parameters(METHODS[name].function))
    assert set(defaults(name)) <= described <= {"adata", *METHODS[name].parameters}


@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_in_the_reference_with_its_citation(name):
    text = " ".join(word for page in PAGES for word in page.read_text("utf-8").split())
    assert f"`{name}`" in text
    assert (METHODS[name].citation or "").partition(";")[0] in text


def test_descriptions_are_read_by_name_and_on_one_line():
    def model():
        """A summary.

        Parameters
        ----------
        hidden, latent : int
            Widths of
            the layers.
        undescribed
        **options
            The rest.

        Returns
        -------
        ndarray
            No parameter.
        """

    widths = "Widths of the layers."
    expected = {"hidden": widths, "latent": widths, "options": "The rest."}
    assert described_parameters(model) == expected
    assert described_parameters(lambda: None) == {}
