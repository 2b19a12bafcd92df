"""Delete what a store no longer needs. No other job deletes anything from one."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.files import names_in, remove
from dask_structures.io.location import Location
from dask_structures.io.results import Snapshot
from dask_structures.io.store import Store, store_kind
from dask_structures.io.table import OK, VANISHED, Table
from dask_structures.jobs.runner import map_tasks

_ROWS_PER_RECORD = 4096


class Pruned(NamedTuple):
    vanished: int
    """Images that had left the source, and whose results are gone now."""
    parts: int
    """Parts deleted, or rewritten without their dead rows."""


def prune_store(place: Location, dry_run: bool = False) -> Pruned:
    """Keep only the current table's rows. An interrupted prune loses none of those."""
    kind = store_kind(place)
    if kind is None:
        raise StructuresError(f"{place} is not a label store, corpus or feature cache")
    snapshot = Snapshot.open(place, kind)
    store, table, published = snapshot.store, snapshot.table, snapshot.attributes["table"]
    if store.was_cut_short():
        raise StructuresError(f"{place} is in use or unfinished: let its command finish first")
    old_records, old_parts = store.record_ids(), _older(place / "parts", published)
    live = table.take(table["status"] != VANISHED)
    stored = np.flatnonzero((live["status"] == OK) & (live["part"] != ""))
    stored = stored[np.argsort(live["part"][stored], kind="stable")]
    names, starts = np.unique(live["part"][stored], return_index=True)
    members = np.split(stored, starts[1:]) if len(stored) else []
    compact = partial(_compact, store, dry_run)
    kept = list(map_tasks("prune", compact, [live.take(rows) for rows in members]))
    for rows, (part, offsets) in zip(members, kept, strict=True):
        live["part"][rows], live["offset"][rows] = part, offsets
    dead = (old_parts | set(names)) - {part for part, _ in kept}
    pruned = Pruned(len(table) - len(live), len(dead))
    if dry_run:
        return pruned

    for run in live.runs(np.ones(len(live)), _ROWS_PER_RECORD):
        store.write_record(live.take(run).as_rows())
    identifier = store.write_table(live)
    if store.attributes() != snapshot.attributes:
        raise StructuresError(f"a run began on {place} meanwhile, so nothing was deleted")
    summary = snapshot.attributes["summary"] | {"vanished": 0}
    store.publish(snapshot.attributes | {"table": identifier, "summary": summary})
    # Records go before their parts, so that none ever points at nothing.
    for record in old_records:
        remove(place / f"done/{record}.json")
    litter = [f"parts/{part}" for part in dead] + ["trails", "checkpoints"]
    litter += [f"tables/{name}" for name in _older(place / "tables", identifier)]
    for path in litter:
        remove(place / path)
    return pruned


def _older(folder: Location, identifier: str) -> set[str]:
    """Newer ones may belong to a run that is still writing."""
    return {name for name in names_in(folder) if name < identifier}


def _compact(store: Store, dry_run: bool, rows: Table) -> tuple[str, np.ndarray]:
    """The part that holds just these rows, and their offsets in it."""
    part, lengths = rows["part"][0], rows["length"]
    arrays = store.part_arrays(part)
    if not arrays:
        raise StructuresError(f"a worker cannot see part {part} of {store.place}")
    if lengths.sum() == next(iter(arrays.values())).shape[0]:
        return part, rows["offset"]
    if dry_run:
        return "", rows["offset"]
    variables = {
        name: (array.metadata.dimension_names, np.concatenate(store.read_rows(rows, name)))
        for name, array in arrays.items()
    }
    return store.write_part(variables), lengths.cumsum() - lengths
