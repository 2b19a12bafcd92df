"""A Gaussian mixture per class, by EM over all the cached features."""

from dataclasses import astuple, dataclass
from functools import partial

import numpy as np

from dask_structures.jobs.progress import progress_bar
from dask_structures.jobs.runner import map_tasks, serial_blas
from dask_structures.jobs.training_set import Group, TrainingSet
from dask_structures.model.em import Fit, run_em
from dask_structures.model.mixture import Mixture, MixtureStatistics, initial_mixture
from dask_structures.model.mixture_evidence import MixtureEvidence
from dask_structures.model.recipes import MixtureRecipe
from dask_structures.model.stages import register_stage

_START_SITES = 20_000


@register_stage("feature-ranges")
@dataclass(frozen=True)
class _Ranges:
    low: np.ndarray
    high: np.ndarray

    def __add__(self, other: "_Ranges") -> "_Ranges":
        return _Ranges(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


@register_stage("class-statistics")
@dataclass(frozen=True)
class _ClassStatistics:
    classes: tuple[MixtureStatistics, ...]

    def __add__(self, other: "_ClassStatistics") -> "_ClassStatistics":
        pairs = zip(self.classes, other.classes, strict=True)
        return _ClassStatistics(tuple(mine + theirs for mine, theirs in pairs))

    @property
    def mean_log_likelihood(self) -> list[float]:
        return [statistics.mean_log_likelihood for statistics in self.classes]


def fit_mixtures(data: TrainingSet, recipe: MixtureRecipe) -> Fit[MixtureEvidence]:
    """As if on features scaled to 0..1, though the result is in their own units."""
    ranges = data.reduce("feature-ranges", _ranges)
    spans = np.where(ranges.high > ranges.low, ranges.high - ranges.low, 1)
    floor = recipe.floor * spans**2

    def start() -> tuple[Mixture, ...]:
        sample = data.sample(np.minimum(data.class_counts * data.n_views, _START_SITES))
        is_partial = data.class_counts * data.n_views > _START_SITES
        classes = [
            (sample.features[:, sample.labels == c], is_partial[c]) for c in range(data.n_classes)
        ]
        return tuple(
            map_tasks("start-mixtures", partial(_start, recipe, spans, data.seed), classes)
        )

    mixtures = data.checkpointed("start-mixtures", astuple(recipe), start)
    with progress_bar("fit-mixtures", None, "step") as bar:

        def summarise(mixtures: tuple[Mixture, ...]) -> _ClassStatistics:
            bar.update()
            return data.reduce("mixture-statistics", _summarise, mixtures)

        mixtures, history, converged = run_em(
            mixtures,
            summarise,
            lambda statistics: tuple(one.maximise().floored(floor) for one in statistics.classes),
            max_iter=recipe.max_iter,
            tol=recipe.tol,
        )
    return Fit(MixtureEvidence.of(mixtures), history, converged)


def _ranges(group: Group) -> _Ranges:
    classes = [features for features in group.by_class() if features.size]
    return _Ranges(
        np.min([features.min(axis=1) for features in classes], axis=0).astype(float),
        np.max([features.max(axis=1) for features in classes], axis=0).astype(float),
    )


def _start(
    recipe: MixtureRecipe, spans: np.ndarray, seed: int, sample: tuple[np.ndarray, bool]
) -> Mixture:
    features, is_partial = sample
    scaled = (features / spans[:, None]).astype(np.float32, "C")
    floor = np.full(len(spans), recipe.floor)
    with serial_blas:
        mixture = initial_mixture(scaled.T, None, recipe.n_components, 0, seed).floored(floor)
    # Steps on the sample are far cheaper than passes over a class that is much larger.
    mixture = run_em(
        mixture,
        lambda mixture: mixture.summarise(scaled),
        lambda statistics: statistics.maximise().floored(floor),
        max_iter=recipe.max_iter if is_partial else 0,
        tol=recipe.tol,
    ).parameters
    return Mixture(
        mixture.weights, mixture.means * spans, mixture.covariances * np.outer(spans, spans)
    )


def _summarise(mixtures: tuple[Mixture, ...], group: Group) -> _ClassStatistics:
    pairs = zip(mixtures, group.by_class(), strict=True)
    return _ClassStatistics(tuple(mixture.summarise(features) for mixture, features in pairs))
