"""Read a table of predictions from a file."""

from itertools import product
from pathlib import Path

import pandas as pd

from raybench.data.spreadsheet import as_text, header_key, read_table
from raybench.errors import InputError
from raybench.stats.panel import KNOWN

COLUMNS = {header_key(name): name for name in KNOWN}


def read_predictions(path: str | Path) -> pd.DataFrame:
    """A table in any form that `read_table` takes, with its headers spelled as usual. `compare` checks the rest."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no file of predictions at {path}")
    table = read_table(path, COLUMNS).reset_index(drop=True)
    if table.empty:
        raise InputError(f"{path} holds no predictions")
    table = table.rename(columns=lambda header: COLUMNS.get(header_key(header), header))
    table = table.rename(columns=_probabilities(table))
    for place, (name, cells) in enumerate(table.items()):
        if str(name).startswith("p_") and pd.api.types.is_string_dtype(cells):
            table.isetitem(place, cells.str.replace(",", "."))  # in a probability a comma can only be the decimal one
    return table


def _probabilities(table: pd.DataFrame) -> dict[str, str]:
    """The usual name of each header like `P(COVID)` or `prob_covid` that can mean only one class."""
    labels = {as_text(label) for label in pd.unique(table.loc[:, table.columns == "label"].to_numpy().ravel())}
    meanings: dict[str, list[str]] = {}
    for label, prefix in product(labels, ("p", "prob", "proba", "probability")):
        meanings.setdefault(prefix + header_key(label), []).append(f"p_{label}")
    found = {header: meanings.get(header_key(header), []) for header in table if header not in COLUMNS.values()}
    return {header: names[0] for header, names in found.items() if len(names) == 1 and names[0] not in table}
