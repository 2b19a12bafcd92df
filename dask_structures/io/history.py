"""A registry's versions, and which one is current, as they follow from its journal."""

from dataclasses import dataclass, field
from typing import Any

from dask_structures.errors import StructuresError

PROMOTED, REJECTED = "promoted", "rejected"

MOST_RIVALS = 8
"""How many of the best versions are scored again. Without a limit, each run would take longer."""


@dataclass(frozen=True)
class Version:
    number: int
    outcome: str
    """`promoted` or `rejected`."""
    reasons: list[str]
    """Why it was rejected."""
    model: str
    """The id that label stores record."""
    data: dict[str, Any]
    """The `fingerprint` of its images and masks, and how many are `training` and `holdout`."""
    settings: dict[str, Any]
    scores: dict[str, Any]
    """On the holdout of its day."""
    run: str = field(compare=False)
    time: str = field(compare=False)


@dataclass
class History:
    """Two histories are equal if they differ only in when things happened."""

    versions: list[Version] = field(default_factory=list)
    current: Version | None = None
    held: bool = False
    """Whether a rollback keeps `current` in place."""
    rolled_back: set[int] = field(default_factory=set)
    """The numbers of the promoted versions that a rollback has passed over."""
    inputs: str | None = None
    """The fingerprint of the data and settings that were judged last."""
    data: str | None = None
    """The fingerprint of that data alone."""
    standings: dict[int, float] = field(default_factory=dict)
    """Each version's latest score under the gate's metric."""
    length: int = 0

    @classmethod
    def of(cls, entries: list[dict[str, Any]]) -> "History":
        history = cls(length=len(entries))
        for entry in entries:
            if entry["event"] == "retrain":
                history._note_retraining(entry)
            elif entry["event"] == "rollback":
                history._note_rollback(history.version(entry["to"]))
            else:
                history.held = False
        return history

    def version(self, number: int) -> Version:
        if not 1 <= number <= len(self.versions):
            raise StructuresError(f"there is no version {number}, only {len(self.versions)}")
        return self.versions[number - 1]

    def state(self, version: Version) -> str:
        if version == self.current:
            return "current, held" if self.held else "current"
        if version.number in self.rolled_back:
            return "rolled back"
        return "superseded" if version.outcome == PROMOTED else REJECTED

    def in_good_standing(self) -> list[Version]:
        """The versions that were promoted and not rolled back, oldest first."""
        promoted = (version for version in self.versions if version.outcome == PROMOTED)
        return [version for version in promoted if version.number not in self.rolled_back]

    def rivals(self) -> list[Version]:
        """Those that a candidate is scored beside: the current one and the best, oldest first."""
        ranked = sorted(self.in_good_standing(), key=lambda rival: -self.standings[rival.number])
        chosen = ranked[:MOST_RIVALS]
        return [rival for rival in self.versions if rival in chosen or rival == self.current]

    def _note_retraining(self, entry: dict[str, Any]) -> None:
        self.inputs, self.data = entry["inputs"], entry["data"]
        self.standings |= {int(number): score for number, score in entry["standings"].items()}
        if entry["version"]:
            self.versions.append(version := Version(**entry["version"]))
            if version.outcome == PROMOTED:
                self.current = version

    def _note_rollback(self, target: Version) -> None:
        self.rolled_back |= {v.number for v in self.in_good_standing() if v.number > target.number}
        self.rolled_back.discard(target.number)
        self.current, self.held = target, True
