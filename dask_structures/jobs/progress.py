"""Progress bars and notices, alike in a terminal, a notebook and a log file."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("dask_structures")

_COUNTING = "{desc}: {n:,}{unit} [{elapsed}]"
_FILLING = "{l_bar}{bar}| {n:,}/{total:,} [{elapsed}<{remaining}, {rate_noinv_fmt}]"


class _Bar(tqdm):
    @property
    def format_dict(self) -> dict[str, Any]:
        # Tiles count as fractions of an image, whose sum is not exact.
        done = round(self.n, 2)
        return super().format_dict | {"n": int(done) if done == int(done) else done}


def progress_bar(name: str, total: int | None, unit: str) -> tqdm:
    """Shows once work has taken a second or, where nobody watches, as a line each half minute."""
    in_terminal = sys.stderr.isatty()
    watched = in_terminal or "ipykernel" in sys.modules
    return _Bar(
        desc=name.replace("-", " "),
        total=total,
        unit=f" {unit}s",
        bar_format=_FILLING if total else _COUNTING,
        delay=1 if watched else 30,
        mininterval=0.2 if watched else 30,
        # A notebook would keep the empty box of a cleared bar.
        leave=not in_terminal,
    )
