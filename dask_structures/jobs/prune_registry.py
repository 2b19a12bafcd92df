"""Delete what a registry's caches no longer need. Versions and records stay."""

from dask_structures.io.files import is_vacant, names_in
from dask_structures.io.registry import Registry
from dask_structures.io.store import LABELS, Store
from dask_structures.jobs.prune import Pruned, prune_store


def prune_registry(registry: Registry, dry_run: bool = False) -> Pruned:
    in_use, spent = ([p for p in places if not is_vacant(p)] for places in registry.caches())
    pruned = [prune_store(place, dry_run) for place in in_use]
    parts = sum(each.parts for each in pruned)
    for place in spent:
        parts += len(set(names_in(place / "parts")) - {"zarr.json"})
        if not dry_run:
            Store(place, LABELS).delete()
    # The digests know of every vanished image, and the other caches of some again.
    return Pruned(max((each.vanished for each in pruned), default=0), parts)
