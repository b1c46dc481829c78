"""Write a table of text as LaTeX, as Markdown or to the terminal. Text stays text in each."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from ..wording import one_line

LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # which `\\` or a ligature would take
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "−": "$-$"}
    | {"±": r"$\pm$", "×": r"$\times$", "≥": r"$\geq$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)
HYPHEN_BEFORE_HYPHEN = re.compile("-(?=-)")
MARKDOWN = str.maketrans({character: f"\\{character}" for character in "\\`*_[]<>|$&~#@"})
MAX_HEADER = 100  # characters, past which a paper's table has its headings turned
LATEX_LETTERS = "ßøØæÆœŒłŁµ°"


@dataclass(frozen=True)
class Cell:
    """One cell's text, and how it is shown."""

    text: str = ""
    bold: bool = False
    colour: str = ""  # of a swatch before the text, on the page
    link: str = ""  # on the page
    value: float | None = None  # that the page sorts by, where the text has a unit


@dataclass(frozen=True)
class Table:
    """A table with its title and note, independent of the form in which it is written."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    words: tuple[int, ...] = (0,)  # the columns that hold words, and so are set flush left
    note: str = ""
    label: str = ""  # by which a LaTeX document refers to it
    is_grouped: bool = False  # rows go with those above them, so the page must not sort them

    def latex(self) -> str:
        """Write it as a floating table that shrinks to the page's width if it must."""

        def line(cells: Sequence[Cell]) -> str:
            texts = (rf"\textbf{{{latex(c.text)}}}" if c.bold else latex(c.text) for c in cells)
            return " & ".join(texts) + r" \\"

        columns = "".join("l" if n in self.words else "r" for n in range(len(self.header)))
        header = [latex(name) for name in self.header]
        if self.label and sum(map(len, self.header)) > MAX_HEADER:
            header[1:] = (rf"\rotatebox{{90}}{{{name}}}" for name in header[1:])
        caption = [rf"\caption{{{latex(f'{self.title}. {self.note}')}}}"]
        if self.label:
            caption.append(rf"\label{{{re.sub('[^A-Za-z0-9:-]', '-', self.label)}}}")
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            *caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            *map(line, self.rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def markdown(self) -> str:
        """Write it as a heading, a table and a note."""

        def line(cells: Sequence[Cell]) -> str:
            texts = (f"**{markdown(c.text)}**" if c.bold else markdown(c.text) for c in cells)
            return f"| {' | '.join(texts)} |"

        rule = "|".join(":--" if n in self.words else "--:" for n in range(len(self.header)))
        table = [line([Cell(name) for name in self.header]), f"|{rule}|", *map(line, self.rows)]
        blocks = [f"### {markdown(self.title)}", "\n".join(table)]
        if self.note:
            blocks.append(markdown(self.note))
        return "\n\n".join(blocks) + "\n"

    def print(self, console: Console) -> None:
        """Print it without its note."""
        columns = (
            rich_table.Column(
                Text(one_line(name)),
                justify="left" if n in self.words else "right",
                overflow="fold",
            )
            for n, name in enumerate(self.header)
        )
        table = rich_table.Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0)
        )
        for row in self.rows:
            table.add_row(*(Text(one_line(cell.text), "bold" if cell.bold else "") for cell in row))
        console.print(Text(one_line(self.title), "bold"))
        console.print(table)
        console.print()


def latex(text: str) -> str:
    """Escape text, so that any LaTeX engine prints it as it is."""
    # A NUL, which `one_line` never leaves, marks where two hyphens would fuse into a dash.
    text = HYPHEN_BEFORE_HYPHEN.sub("-\0", one_line(text)).translate(LATEX).replace("\0", "{}")
    return text if text.isascii() else _for_any_engine(text)


def _for_any_engine(text: str) -> str:
    """Spell out the characters that pdfLaTeX lacks, and would stop at."""
    parts = []
    for is_known, characters in itertools.groupby(text, _pdflatex_has):
        part = "".join(characters)
        if not is_known:
            spelled = "".join(map(_spelled, part))
            # The engines that lack no character have \Umathchar.
            part = rf"\ifdefined\Umathchar {part}\else {spelled}\fi{{}}"
        parts.append(part)
    return "".join(parts)


def _pdflatex_has(character: str) -> bool:
    is_accented = ord(character) < 256 and unicodedata.normalize("NFD", character)[0].isascii()
    return is_accented or character in LATEX_LETTERS


def _spelled(character: str) -> str:
    """Write a Greek letter by its name, and any other character by its code point."""
    if "α" <= character <= "ω" and character not in "οςλ":  # noqa: RUF001
        return f"$\\{unicodedata.name(character).split()[-1].lower()}$"
    return r"$\lambda$" if character == "λ" else f"(U+{ord(character):04X})"


def markdown(text: str) -> str:
    """Escape text, so that Markdown shows it as it is."""
    return one_line(text).translate(MARKDOWN)
