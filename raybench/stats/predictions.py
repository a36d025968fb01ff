"""Read a table of predictions from a file."""

from pathlib import Path

import pandas as pd

from raybench.errors import InputError


def read_predictions(path: str | Path) -> pd.DataFrame:
    """A `.parquet` file, or else comma-separated UTF-8 text. `compare` checks what it holds."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no file of predictions at {path}")
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        table = pd.read_parquet(path) if is_parquet else _read_csv(path)
    except (OSError, ValueError) as error:
        form = "Parquet" if is_parquet else "comma-separated UTF-8 text"
        raise InputError(f"cannot read {path} as {form}: {str(error).strip()}") from error
    if table.empty:
        raise InputError(f"{path} holds no predictions")
    return table


def _read_csv(path: Path) -> pd.DataFrame:
    # All is read as text, or classes named `NA` or `01` would turn into something else. The header is read
    # as a row, or pandas would rename a repeated column and take a surplus one for an index.
    cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False, skipinitialspace=True)
    if len(cells.columns) == 1:
        raise InputError(f"{path} has a single column: separate its values with commas")
    cells = cells[(cells != "").any(axis=1)]
    return cells[1:].set_axis(cells[:1].to_numpy().ravel(), axis=1).reset_index(drop=True)
