"""Progress bars and notices, alike in a terminal, a notebook and a log file."""

import logging
import sys

from tqdm import tqdm

log = logging.getLogger("dask_structures")


def progress_bar(name: str, total: int | None, unit: str) -> tqdm:
    """Shows once work has taken a second or, where nobody watches, as a line each half minute."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=name.replace("-", " "),
        total=total,
        unit=f" {unit}s",
        delay=1 if watched else 30,
        mininterval=0.2 if watched else 30,
        leave=not watched,
    )
