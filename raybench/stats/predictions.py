"""Read a table of predictions from a file."""

from pathlib import Path

import pandas as pd

from raybench.errors import InputError
from raybench.spreadsheet import header_key, read_table
from raybench.stats.panel import DEFAULTS, REQUIRED

COLUMNS = {header_key(name): name for name in (*REQUIRED, *DEFAULTS, "group")}


def read_predictions(path: str | Path) -> pd.DataFrame:
    """A table in any form that `read_table` takes, with its headers spelled as usual. `compare` checks the rest."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no file of predictions at {path}")
    table = read_table(path, COLUMNS).rename(columns=_usual).reset_index(drop=True)
    if table.empty:
        raise InputError(f"{path} holds no predictions")
    for place, (name, cells) in enumerate(table.items()):
        if str(name).startswith("p_") and pd.api.types.is_string_dtype(cells):
            table.isetitem(place, cells.str.replace(",", "."))  # in a probability a comma can only be the decimal one
    return table


def _usual(header: str) -> str:
    return f"p_{header[2:]}" if header[:2].lower() in ("p_", "p ") else COLUMNS.get(header_key(header), header)
