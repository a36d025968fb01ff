"""Several sweeps' verdicts in one report."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from raybench.errors import InputError
from raybench.report.build import derive
from raybench.report.side_by_side import page, titled, verdicts
from raybench.report.write import page_files
from raybench.results.names import PAGE, REPORT
from raybench.results.writing import Destination


def side_by_side(folders: Sequence[str | Path], out: str | Path) -> pd.DataFrame:
    """Write the verdicts of these results folders to `out`, as one table and one forest plot, and return them.

    They are computed anew from each folder's predictions, so that all follow the same rules. The folders do not change.
    """
    paths = [Path(folder).expanduser() for folder in folders]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("name one or more results folders, each of them once")
    destination = Destination(Path(out))
    destination.check_no_sweep()
    destination.check([PAGE])
    studies = titled(list(map(derive, paths)))
    files = page_files(page(studies), taken=destination.foreign("figures", "tables"))
    destination.write(files, superseding=REPORT.fullmatch)
    return verdicts(studies)
