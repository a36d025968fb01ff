"""A table as a CSV file and as LaTeX."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd
from pandas.api.types import is_numeric_dtype

from raybench.report.blocks import Table
from raybench.report.wording import printable

LINE = 84
"""The characters of `\\footnotesize` that fit across the article class's text, which is narrower than most."""
GAP = 2
CELL = 24
"""Longer texts are wrapped."""
NARROW = 12
"""No heading is wrapped to less."""
PAGE = 46
"""The lines that fit a page under a caption."""

_ESCAPES = {char: f"\\{char}" for char in "&%$#{}"} | {
    "_": r"{\ttfamily\char95}",  # the text font's own is only a rule
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",
    "`": r"{}`",  # braces keep these from joining what comes before them
    "-": "{-}",
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "\N{NO-BREAK SPACE}": "~",
}
_OTHER_SCRIPTS = r"""% pdfLaTeX prints the code of a character that the document cannot set.
\providecommand\rbchar[2]{\ifdefined\Umathchar #1\else\ifcsname u8:\detokenize{#1}\endcsname
  {\ifnum\pdfstrcmp{\encodingdefault}{OT1}=0 \fontencoding{T1}\selectfont\fi #1}%
  \else\allowbreak{[}U+#2]\allowbreak\fi\fi}"""

_STYLE = r"\footnotesize\setlength\tabcolsep{4pt}"
_END = r"\end{tabular}\par\medskip"


@dataclass(frozen=True)
class _Column:
    cells: list[list[str]]
    """The lines of the heading, and of each row."""
    side: str
    width: int

    @staticmethod
    def of(heading: str, texts: Iterable[str], side: str, limit: int) -> _Column:
        limit = min(limit, max([NARROW, *map(len, texts)]))
        cells = [[text] if len(text) <= limit else textwrap.wrap(text, limit) or [""] for text in (heading, *texts)]
        width = max(max(len(line), NARROW if _foreign(line) else 0) for cell in cells for line in cell)
        return _Column(cells, side, width)

    def heights(self) -> list[int]:
        """At worst, each character of another script takes a line."""
        return [len(cell) + _foreign("".join(cell)) for cell in self.cells]

    def written(self) -> Iterator[str]:
        for index, cell in enumerate(self.cells):
            text, anchor = r"\\".join(map(_escaped, cell)), "t" if index else "b"
            if _foreign("".join(cell)):  # its width depends on the document, so TeX must wrap it
                ragged = r"\raggedright" if self.side == "l" else r"\raggedleft"
                yield rf"\parbox[{anchor}]{{{self.width / 2}em}}{{{ragged}\strut {text}\strut}}"
            elif len(cell) > 1:
                yield rf"\begin{{tabular}}[{anchor}]{{@{{}}{self.side}@{{}}}}{text}\end{{tabular}}"
            else:
                yield text


def csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe. Signs and numbers do not."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell)
        return f"'{cell}" if risky and not re.fullmatch(r"[+-][\d.]*", str(cell)) else cell

    safe = table.apply(lambda column: column if is_numeric_dtype(column) else column.astype(object).map(inert))
    safe = safe.rename(columns=inert)
    # Without the byte order mark, Excel misreads every script but Latin.
    return str(safe.to_csv(index=False, lineterminator="\r\n")).encode("utf-8-sig", "replace")


def latex(table: Table, label: str) -> bytes:
    """For `\\input`. A table that is too wide or too long for a page is cut into parts that repeat names and heads."""
    pieces = [piece for columns in _parts(table) for piece in _tabulars(columns)]
    first, *rest = (text for text, _ in pieces)
    caption = rf"\caption{{{_escaped(table.caption)}}}\label{{tab:{label}}}\medskip"
    if sum(height for _, height in pieces) <= PAGE:
        lines = [r"\begin{table}[htbp]", r"\centering" + _STYLE, caption, first, *rest, r"\end{table}"]
    else:  # a float cannot break across pages, so this is captioned as a table without being one
        top = [r"\begin{minipage}{\linewidth}\centering\expandafter\def\csname @captype\endcsname{table}", caption]
        continued = [rf"\tablename~\thetable, continued\par\nobreak\smallskip {text}" for text in rest]
        lines = [r"\begin{center}" + _STYLE, *top, first, r"\end{minipage}\par\medskip", *continued, r"\end{center}"]
    text = "\n".join(lines)
    macros = [_OTHER_SCRIPTS] if r"\rbchar" in text else []
    return "\n".join([r"% Needs \usepackage{booktabs}", *macros, text, ""]).encode()


def _parts(table: Table) -> Iterator[list[_Column]]:
    """Sets of columns that fit a line."""
    longest_name = min(CELL, (LINE - CELL) // max(table.names, 1) - GAP)
    columns = [
        _Column.of(heading, texts, *(("l", longest_name) if index < table.names else ("r", CELL)))
        for index, (heading, texts) in enumerate(table.shown.items())
    ]
    names = part = columns[: table.names]
    for column in columns[table.names :]:
        if part is not names and sum(each.width + GAP for each in (*part, column)) > LINE:
            yield part
            part = names
        part = [*part, column]
    yield part


def _tabulars(columns: list[_Column]) -> Iterator[tuple[str, int]]:
    """Sets of rows that fit a page, each with its height in lines."""
    head, *rows = (" & ".join(row) + r" \\" for row in zip(*(column.written() for column in columns), strict=True))
    top, *heights = map(max, zip(*(column.heights() for column in columns), strict=True))
    pages: list[list[str]] = []
    used: list[int] = []
    for row, height in zip(rows, heights, strict=True):
        if not pages or used[-1] + height > PAGE:
            pages.append([])
            used.append(top + 2)
        pages[-1].append(row)
        used[-1] += height
    begin = rf"\begin{{tabular}}{{@{{}}{''.join(column.side for column in columns)}@{{}}}}"
    for page, height in zip(pages, used, strict=True):
        yield "\n".join([begin, r"\toprule", head, r"\midrule", *page, r"\bottomrule", _END]), height


def _foreign(text: str) -> int:
    return sum(ord(char) > 0xFF and char not in _ESCAPES for char in text)


def _escaped(text: str) -> str:
    return "".join(
        _ESCAPES.get(char) or (char if char.isascii() else rf"\rbchar{{{char}}}{{{ord(char):04X}}}")
        for char in printable(text)
    )
