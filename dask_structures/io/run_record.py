"""The JSON record that each run of `retrain` leaves."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dask_structures import __version__
from dask_structures.io.formats import format_stamp
from dask_structures.io.location import Location
from dask_structures.io.registry import now, write_json
from dask_structures.io.store import new_id

NOTHING_NEW, HELD, FAILED = "nothing new", "held", "failed"
"""The outcomes of a run that adds no version."""


@dataclass
class RunRecord:
    """What a run found and decided. One that fails keeps what it had found until then."""

    run: str = field(default_factory=new_id)
    outcome: str = FAILED
    reasons: list[str] = field(default_factory=list)
    version: int | None = None
    """The version that the run added."""
    current: int | None = None
    images: dict[str, int] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    metric: str | None = None
    scores: dict[str, Any] | None = None
    """The candidate's."""
    best_earlier: dict[str, Any] | None = None
    """Its `version`, and its `scores` on the same holdout."""
    started: str = field(default_factory=now)
    finished: str | None = None
    release: str = __version__

    def write(self, file: Location) -> None:
        self.finished = self.finished or now()
        write_json(file, format_stamp("retrain record") | asdict(self))
