"""Evidence from a classifier that fits in one task, and the tuning of a prior to it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dask_structures.io.files import remove
from dask_structures.io.store import Store
from dask_structures.jobs.fill import name_hash
from dask_structures.jobs.progress import log
from dask_structures.jobs.runner import map_tasks, run_task, serial_blas
from dask_structures.jobs.training_set import Group, Sample, TrainingSet
from dask_structures.model.recipes import TreeRecipe
from dask_structures.model.stages import Evidence, Learner
from dask_structures.model.tree import TreePrior
from dask_structures.model.tuning import HeldOut, tune

FOLDS = 3
_HELD_OUT_SCORES = 500_000
"""About the most sites times classes that one fold returns."""


class _Fold(NamedTuple):
    images: np.ndarray
    """The `name_hash` of each image that its classifier does not see."""
    scored: Group
    """A bounded share of those images."""


def fit_classifier(
    data: TrainingSet, learner: Learner, tree: TreePrior | None, recipe: TreeRecipe | None
) -> tuple[Evidence, TreePrior | None]:
    tuned = tree if recipe and recipe.tuned else None

    def fit() -> tuple[Evidence, TreePrior | None]:
        part, folds = _store_sample(data, learner.sample_size, with_folds=tuned is not None)
        task = partial(_fit, learner, data.store, part, data.n_classes, data.seed)
        evidence, *scored = map_tasks("fit-classifier", task, [None, *folds])
        remove(data.store.place / f"parts/{part}")
        if tuned is None:
            return evidence, tree
        if not folds:
            log.warning("Too few images hold each class to calibrate the probabilities on them.")
        held_out = [example for fold in scored for example in fold]
        return evidence, run_task("tune-prior", _tune, tuned, data.class_counts, held_out)

    return data.checkpointed("fit-classifier", [repr(learner), repr(recipe), tree], fit)


def _store_sample(data: TrainingSet, size: int, with_folds: bool) -> tuple[str, list[_Fold]]:
    """Tasks read the sample from the cache, since it is too large to pass through a scheduler."""
    sample = data.sample(data.quotas(size))
    variables = {
        "features": (("feature", "site"), sample.features),
        "labels": (("site",), sample.labels),
        "images": (("site",), sample.images),
    }
    return data.store.write_part(variables), _folds(data, sample) if with_folds else []


def _folds(data: TrainingSet, sample: Sample) -> list[_Fold]:
    """Deal the images into folds, and keep each fold that leaves examples of every class."""
    hashes = np.array([name_hash(name) for name in data.rows["name"]], np.uint64)
    images = np.unique(hashes)
    if len(images) < FOLDS:
        return []
    folds = []
    for first in range(FOLDS):
        held = images[first::FOLDS]
        if len(np.unique(sample.labels[~np.isin(sample.images, held)])) < data.n_classes:
            continue
        rows = np.random.default_rng(data.seed).permutation(np.flatnonzero(np.isin(hashes, held)))
        scores = data.rows["length"][rows] * data.n_classes
        rows = rows[np.cumsum(scores) - scores < _HELD_OUT_SCORES]
        folds.append(_Fold(held, data.group(np.sort(rows))))
    return folds


def _fit(
    learner: Learner, store: Store, part: str, n_classes: int, seed: int, fold: _Fold | None
) -> Any:
    """The evidence from the whole sample or, given a fold, the `HeldOut` examples of that."""
    features, labels, images = (store.part_array(part, name)[:] for name in Sample._fields)
    with serial_blas:
        if fold is None:
            return learner.fit(features, labels, n_classes, seed)
        seen = ~np.isin(images, fold.images)
        features = features.compress(seen, axis=1)
        evidence = learner.fit(features, labels[seen], n_classes, seed)
        held_out = []
        for _, labels, features, origin in fold.scored.examples():
            scores = evidence.log_likelihood(np.ascontiguousarray(features[:, 0].T))
            held_out.append(HeldOut(scores.reshape(n_classes, *labels.shape), labels, origin))
        return held_out


def _tune(tree: TreePrior, class_counts: np.ndarray, held_out: list[HeldOut]) -> TreePrior:
    with serial_blas:
        return tune(tree, class_counts, held_out)
