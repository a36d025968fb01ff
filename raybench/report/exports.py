"""A table as a CSV file and as LaTeX."""

import re
import textwrap
from collections.abc import Iterator

import pandas as pd

from raybench.report.blocks import Table
from raybench.report.wording import printable

LINE = 78
"""The characters of `\\footnotesize` that fit across the article class's text, which is narrower than most."""
GAP = 2
CELL = 24
"""Longer texts are wrapped."""
PAGE = 36
"""The rows that fit a float."""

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
_OTHER_SCRIPTS = r"""% pdfLaTeX prints the code of a character that the document cannot set. XeLaTeX and LuaLaTeX set them all.
\providecommand\rbchar[2]{\ifdefined\Umathchar #1\else\ifcsname u8:\detokenize{#1}\endcsname
  {\ifnum\pdfstrcmp{\encodingdefault}{OT1}=0 \fontencoding{T1}\selectfont\fi #1}\else{[}U+#2]\fi\fi}"""


def csv(table: Table) -> bytes:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe. Numbers stay as they are."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) else cell

    texts = table.data.select_dtypes(exclude=["number", "bool"]).map(inert, na_action="ignore")
    safe = table.data.assign(**texts).rename(columns=inert)
    # Without the byte order mark, Excel misreads every script but Latin.
    return str(safe.to_csv(index=False, lineterminator="\r\n")).encode("utf-8-sig", "replace")


def latex(table: Table, label: str) -> bytes:
    """For `\\input`. A wide table is cut into parts that repeat its names, and a long one breaks across pages."""
    parts = list(_parts(table))
    caption = rf"\caption{{{_escaped(table.caption)}}}\label{{tab:{label}}}"
    style = r"\footnotesize\setlength\tabcolsep{4pt}"
    if sum(_height(part) for part in parts) <= PAGE:
        packages, lines = "booktabs", [r"\begin{table}[htbp]", r"\centering" + style, caption]
        for part in parts:
            columns, head, body = _pieces(part, table.names)
            lines += [rf"\begin{{tabular}}{{{columns}}}", head, body, r"\end{tabular}\par\medskip"]
        lines.append(r"\end{table}")
    else:
        packages, lines = "booktabs,longtable", [r"\begingroup" + style]
        for place, part in enumerate(parts):
            columns, head, body = _pieces(part, table.names)
            first = [r"\addtocounter{table}{-1}"] if place else []
            first += [
                rf"\begin{{longtable}}{{{columns}}}",
                *([] if place else [rf"{caption}\\", head, r"\endfirsthead"]),
            ]
            lines += [*first, head, r"\endhead", body, r"\end{longtable}"]
        lines.append(r"\endgroup")
    text = "\n".join(lines)
    return "\n".join(
        [rf"% Needs \usepackage{{{packages}}}", *[_OTHER_SCRIPTS] * (r"\rbchar" in text), text, ""]
    ).encode()


def _parts(table: Table) -> Iterator[pd.DataFrame]:
    """Sets of columns that fit a line. Each heading and cell is a tuple of lines."""
    longest = min(CELL, (LINE - CELL) // max(table.names, 1) - GAP)
    columns = []
    for place, (heading, texts) in enumerate(table.shown.items()):
        width = min(max([12, *map(len, texts)]), longest if place < table.names else CELL)
        columns.append([_wrapped(text, width) for text in (heading, *texts)])
    widths = [GAP + max(len(line) for cell in column for line in cell) for column in columns]
    names = kept = list(range(table.names))
    for place in range(table.names, len(columns)):
        if kept != names and sum(widths[each] for each in (*kept, place)) > LINE:
            yield pd.DataFrame({each: columns[each] for each in kept})
            kept = names
        kept = [*kept, place]
    yield pd.DataFrame({each: columns[each] for each in kept})


def _wrapped(text: str, width: int) -> tuple[str, ...]:
    return (text,) if len(text) <= width else tuple(textwrap.wrap(printable(text), width)) or ("",)


def _height(part: pd.DataFrame) -> int:
    return int(part.map(len).max(axis=1).sum()) + 2


def _pieces(part: pd.DataFrame, names: int) -> tuple[str, str, str]:
    """The column types, the head and the body."""
    sides = "l" * names + "r" * (part.shape[1] - names)
    head, *rows = (
        " & ".join(_cell(lines, side, "t" if place else "b") for lines, side in zip(row, sides, strict=True)) + r" \\"
        for place, row in enumerate(part.to_numpy())
    )
    return f"@{{}}{sides}@{{}}", f"\\toprule\n{head}\n\\midrule", "\n".join([*rows, r"\bottomrule"])


def _cell(lines: tuple[str, ...], side: str, anchor: str) -> str:
    text = r"\\".join(map(_escaped, lines))
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _escaped(text: str) -> str:
    return "".join(
        _ESCAPES.get(char) or (char if char.isascii() else rf"\rbchar{{{char}}}{{{ord(char):04X}}}")
        for char in printable(text)
    )
