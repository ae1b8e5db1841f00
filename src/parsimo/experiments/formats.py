"""Tables as text for a terminal, Markdown and LaTeX, and summaries as CSV. Names stay plain text in each."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from parsimo.tables.csv_output import write_csv

from .grid import RECONSTRUCTION
from .summaries import Summary
from .tables import Table

LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"$\sim$",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
}
#: A table that is too wide for its page shrinks to fit.
LATEX_TABLE = r"""\begin{table*}
\centering\footnotesize
\caption{%s}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}}
\end{table*}"""


def show(tables: Sequence[Table], notes: Sequence[str], console: Console) -> None:
    for table in tables:
        drawn = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for name in table.header:
            drawn.add_column(Text(name.replace(RECONSTRUCTION, "*")), overflow="fold")
        for number, row in enumerate([*table.rows, *table.footer]):
            cells = [Text(text, "bold" * ((number, column) in table.best)) for column, text in enumerate(row)]
            drawn.add_row(*cells, style="italic" if row[0] == "published" else None)
        console.print(Text(table.title, "bold"), drawn, "", sep="\n")
    # The word is too wide for the columns of a narrow terminal.
    starred = any(RECONSTRUCTION in name for table in tables for name in table.header)
    console.print(
        Text("\n".join(["* A reconstruction, not the authors' own method."] * starred + list(notes)))
    )


def plain(tables: Sequence[Table], notes: Sequence[str]) -> str:
    text = io.StringIO()
    show(tables, notes, Console(file=text, width=10_000, force_jupyter=False, force_terminal=False))
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().rstrip().splitlines())


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", " ".join(text.split()))

    blocks = []
    for table in tables:
        header, *body = _escaped_rows(table, escaped, "**{}**")
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
        blocks += [f"**{escaped(table.title)}**", "\n".join(lines)]
    return "\n\n".join([*blocks, *map(escaped, notes)]) + "\n"


def latex(tables: Sequence[Table], notes: Sequence[str]) -> str:
    """It needs the packages booktabs and graphicx."""

    def escaped(text: str) -> str:
        return "".join(LATEX_ESCAPES.get(character, character) for character in " ".join(text.split()))

    blocks = []
    for table in tables:
        header, *body = (" & ".join(row) + r" \\" for row in _escaped_rows(table, escaped, r"\textbf{{{}}}"))
        if table.footer:
            body.insert(len(table.rows), r"\midrule")
        columns = "l" + "r" * (len(table.header) - 1)
        blocks.append(LATEX_TABLE % (escaped(table.title), columns, header, "\n".join(body)))
    return "\n\n".join([*blocks, *map(escaped, notes)]) + "\n"


def _escaped_rows(table: Table, escaped: Callable[[str], str], bold: str) -> Iterator[list[str]]:
    for number, row in enumerate([table.header, *table.rows, *table.footer], -1):
        yield [
            (bold if (number, column) in table.best else "{}").format(escaped(text))
            for column, text in enumerate(row)
        ]


def comma_separated(summaries: Iterable[Summary]) -> str:
    # A spreadsheet would take a leading + or - for a formula.
    words = {"+": "better", "-": "worse", "~": "similar", "": ""}
    rows = [summary._replace(verdict=words[summary.verdict]) for summary in summaries]
    text = io.StringIO()
    write_csv({name: [getattr(row, name) for row in rows] for name in Summary._fields}, text)
    return text.getvalue()
