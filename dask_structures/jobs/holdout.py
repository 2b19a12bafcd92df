"""Which images train a model and which judge it. A picture keeps its side for good."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dask_structures.io.masks.sources import without_suffix
from dask_structures.jobs.contents import Content
from dask_structures.model.serial import fingerprint

TRAINING, HOLDOUT = "training", "holdout"

Contents = dict[str, Content]


@dataclass(frozen=True)
class Split:
    training: Contents = field(default_factory=dict)
    holdout: Contents = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    """The side of every picture that has ever had one, by the digest of its pixels."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Split":
        training, holdout = (
            {name: Content(*digests) for name, digests in stored[side].items()}
            for side in (TRAINING, HOLDOUT)
        )
        return cls(training, holdout, stored["pins"])

    def to_json(self) -> dict[str, Any]:
        return {TRAINING: self.training, HOLDOUT: self.holdout, "pins": self.pins}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.to_json())

    def with_share(self, contents: Contents, share: float) -> "Split":
        """Today's split of one set. New pictures fill the holdout up to its share."""
        pins = dict(self.pins)
        # A file that was saved again has other pixels, but still its name.
        for side, before in (TRAINING, self.training), (HOLDOUT, self.holdout):
            stems = set(map(without_suffix, before))
            for name, content in contents.items():
                if without_suffix(name) in stems:
                    pins.setdefault(content.pixels, side)
        pictures = {content.pixels for content in contents.values()}
        wanted = max(min(round(share * len(pictures)), len(pictures) - 1), 1)
        missing = wanted - sum(pins.get(pixels) == HOLDOUT for pixels in pictures)
        # The order of digests is as good as a random one.
        for rank, pixels in enumerate(sorted(pictures - pins.keys())):
            pins[pixels] = HOLDOUT if rank < missing else TRAINING
        return _pinned(contents, contents, pins)

    def with_own_set(self, contents: Contents, holdout: Contents) -> "Split":
        """Today's split of two sets, each without the pictures that belong to the other."""
        pins = {content.pixels: TRAINING for content in contents.values()}
        pins |= {content.pixels: HOLDOUT for content in holdout.values()}
        return _pinned(contents, holdout, pins | self.pins)

    def changes_since(self, earlier: "Split") -> dict[str, int]:
        """How many labelled images are new, changed and withdrawn. A renamed one is two."""
        old, new = earlier._by_side_and_name(), self._by_side_and_name()
        return {
            "new": len(new.keys() - old.keys()),
            "changed": sum(old[key] != new[key] for key in old.keys() & new.keys()),
            "withdrawn": len(old.keys() - new.keys()),
        }

    def _by_side_and_name(self) -> dict[tuple[str, str], Content]:
        sides = (TRAINING, self.training), (HOLDOUT, self.holdout)
        return {(side, name): content for side, named in sides for name, content in named.items()}


def count_vanished(before: Contents, now: Contents) -> int:
    """How many images are found neither by name nor by content."""
    pictures = {content.pixels for content in now.values()}
    return sum(name not in now and old.pixels not in pictures for name, old in before.items())


def _pinned(training: Contents, holdout: Contents, pins: dict[str, str]) -> Split:
    return Split(
        {name: content for name, content in training.items() if pins[content.pixels] == TRAINING},
        {name: content for name, content in holdout.items() if pins[content.pixels] == HOLDOUT},
        dict(sorted(pins.items())),
    )
