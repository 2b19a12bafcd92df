"""Bring a store up to date with its source: what `label`, `ingest` and the feature cache share."""

import hashlib
import time
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from dask_structures import __version__
from dask_structures.errors import StructuresError
from dask_structures.io.ledger import Ledger
from dask_structures.io.masks import Mask
from dask_structures.io.sources import Images
from dask_structures.io.store import Store
from dask_structures.io.table import FAILED, OK, VANISHED, Table
from dask_structures.jobs.batch import Job, Maker
from dask_structures.jobs.dispatch import CRASHED, Dispatch
from dask_structures.jobs.faults import patiently
from dask_structures.jobs.progress import log
from dask_structures.model.serial import fingerprint

_REASONS_KEPT = 5


@dataclass(frozen=True)
class RunOptions:
    relabel: bool = False
    """Whether results of another model may be superseded."""
    moved: bool = False
    """Whether the source may have another root than last time."""
    sample: int | None = None
    """Do only this many images, chosen by a hash of their names."""
    image_timeout: float = 600

    def __post_init__(self) -> None:
        if (self.sample is not None and self.sample < 1) or not self.image_timeout > 0:
            raise StructuresError("a sample's size and the time allowed per image must be positive")


@dataclass(frozen=True)
class RunSummary:
    """What a run found and did, in images."""

    images: int
    made: int
    unchanged: int
    failed: int
    vanished: int
    shrunk: int
    without_mask: int
    first_failures: list[list[str]]
    """Names with their reasons."""
    seconds: float

    @property
    def left(self) -> int:
        """Outside the sample."""
        return self.images - self.made - self.unchanged - self.failed


class Filling:
    """A run's plan. Nothing is written until `run`."""

    def __init__(
        self,
        store: Store,
        maker: Maker,
        images: Images,
        masks: list[Mask | None] | None,
        options: RunOptions,
    ) -> None:
        self._start = time.monotonic()
        self.store, self.images, self.masks, self.options = store, images, masks, options
        recipe = {**maker.recipe, "selection": asdict(images.selection)}
        # A model's provenance is for people, and two equal models may differ in it.
        self.recipe = recipe | {"id": fingerprint(recipe | {"provenance": None})}
        self.job = Job(
            store, maker, self.recipe["id"], recipe.get("model", ""), options.image_timeout
        )
        self.source = str(images.root or "memory")
        self.before = store.attributes() if patiently(store.exists) else None
        self._check_may_write()

        self.fingerprints = _fingerprints(images, masks)
        self.listing = _digest(images.names, self.fingerprints)
        self.ledger = Ledger(store, self.recipe["id"], len(recipe["classes"]), images.names)
        self.done = np.full(len(images), self._is_unchanged())
        if self.before and not self._is_unchanged():
            self.done = patiently(self.ledger.refresh).current(self.fingerprints)[1]
        wanted = sampled(images.names, options.sample) if options.sample else True
        self.todo = np.flatnonzero(~self.done & wanted)

    @property
    def may_crash(self) -> bool:
        """Whether an image still to do may have ended the last run, and would end the next."""
        crashed = (self.ledger.rows["reason"] == CRASHED).any()
        return bool(len(self.todo) and (crashed or self.store.was_cut_short()))

    def run(self, name: str) -> RunSummary:
        if self.before and self._is_unchanged():
            last = RunSummary(**self.before["summary"])
            return replace(last, made=0, unchanged=last.images, seconds=self._seconds())
        patiently(self.announce)
        if len(self.todo):
            if self.done.any():
                log.info("%d of %d images are done already", self.done.sum(), len(self.images))
            self.dispatch(name)
        return patiently(self.publish)

    def dispatch(self, name: str) -> None:
        tiles_done = self.ledger.tiles_done
        Dispatch(self.job, self.images, self.fingerprints, self.masks, tiles_done).run(
            name, self.todo
        )

    def _check_may_write(self) -> None:
        if self.before is None or self._holds_only_failures():
            return
        place, old = self.store.place, self.before.get("next") or self.before["recipe"]
        published = self.before["recipe"].get("model")
        if (
            self.recipe.get("model") not in (old.get("model"), published)
            and not self.options.relabel
        ):
            raise StructuresError(
                f"{place} was labelled by another model, or at another scale or intensity range "
                f"({old['preset']} {old['model']}): pass --relabel, or choose another store"
            )
        if self.source != self.before["source"] and not self.options.moved:
            raise StructuresError(
                f"{place} was made from {self.before['source']}, not {self.source}: pass --moved "
                "if these are the same images, or choose another store"
            )

    def _holds_only_failures(self) -> bool:
        """Then there is nothing to protect from a second try with other options."""
        last = self.before.get("summary") if self.before else None
        empty = last and not (last["made"] or last["unchanged"] or last["vanished"])
        return bool(empty) and not self.store.was_cut_short()

    def _is_unchanged(self) -> bool:
        old = self.before
        return bool(
            old
            and old["complete"]
            and not old.get("next")
            and not old["summary"]["failed"]
            and (old["listing"], old["source"]) == (self.listing, self.source)
            and old["recipe"]["id"] == self.recipe["id"]
        )

    def announce(self) -> None:
        """Say that a run has begun. Readers keep the last table until it ends."""
        old: dict[str, Any] = self.store.attributes() if self.store.exists() else {"table": None}
        if old["table"] and old["recipe"]["id"] != self.recipe["id"]:
            self.store.publish(old | {"next": self.recipe, "source": self.source})
        else:
            state = {"recipe": self.recipe, "complete": False, "sample": None, "next": None}
            self.store.publish(old | state | {"source": self.source})

    def publish(self) -> RunSummary:
        table, done = self.ledger.refresh().current(self.fingerprints)
        summary = self._summarise(table, done)
        if summary.left > (~self.done).sum() - len(self.todo):
            raise StructuresError(f"results have gone missing from {self.store.place}: run again")
        identifier = self.store.write_table(table)
        now = self.store.attributes()
        if (now.get("next") or now["recipe"])["id"] != self.recipe["id"] or now[
            "source"
        ] != self.source:
            raise StructuresError(
                f"another run, with another model, source or settings, took over {self.store.place}"
            )
        self.store.publish(
            {
                "recipe": self.recipe,
                "source": self.source,
                "table": identifier,
                "complete": not summary.left,
                "sample": self.options.sample if summary.left else None,
                "listing": self.listing,
                "summary": asdict(summary),
                "finished": datetime.now(UTC).isoformat(timespec="seconds"),
                "release": __version__,
            }
        )
        return summary

    def _summarise(self, table: Table, done: np.ndarray) -> RunSummary:
        status = table["status"]
        failed = np.flatnonzero(status == FAILED)
        first_tiles = (status == OK) & (table["top"] == 0) & (table["left"] == 0)
        smaller = (table["working_height"] < table["height"]) | (
            table["working_width"] < table["width"]
        )
        return RunSummary(
            images=len(self.images),
            made=int((done & ~self.done).sum()),
            unchanged=int((done & self.done).sum()),
            failed=len(failed),
            vanished=int((status == VANISHED).sum()),
            shrunk=int((first_tiles & smaller).sum()),
            without_mask=sum(mask is None for mask in self.masks or ()),
            first_failures=[[table["name"][i], table["reason"][i]] for i in failed[:_REASONS_KEPT]],
            seconds=self._seconds(),
        )

    def _seconds(self) -> float:
        return round(time.monotonic() - self._start, 3)


def name_hash(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def sampled(names: list[str], count: int) -> np.ndarray:
    """Which names are in the sample. A larger sample holds every smaller one."""
    hashes = np.fromiter(map(name_hash, names), np.uint64, len(names))
    chosen = np.zeros(len(names), bool)
    chosen[np.argsort(hashes, kind="stable")[:count]] = True
    return chosen


def _fingerprints(images: Images, masks: list[Mask | None] | None) -> np.ndarray:
    if masks is None:
        return images.stamps
    stamps = np.fromiter((mask.fingerprint if mask else 0 for mask in masks), np.uint64, len(masks))
    return images.stamps + stamps * np.uint64(0x9E3779B97F4A7C15)


def _digest(names: list[str], fingerprints: np.ndarray) -> str:
    digest: Any = hashlib.blake2b("\0".join(names).encode(), digest_size=16)
    digest.update(fingerprints.tobytes())
    return digest.hexdigest()
