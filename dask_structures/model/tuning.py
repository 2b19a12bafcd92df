"""Fit the prior's strength and the calibration to evidence from images that it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dask_structures.model.stages import UNLABELLED
from dask_structures.model.tree import TreePrior

TEMPERING = 0.6
# Where cross-validation lands on photos and aerial images alike. A few images move these little.
_USUAL_WEIGHTS = 0.2, 0.65  # strength and directness
_WEIGHT_SPREAD, _OFFSET_SPREAD = 0.3, 0.5
_LEAST_WEIGHT = 0.05
# Neighbouring blocks share windows and labels, so many of them amount to one observation.
_SITES_PER_OBSERVATION = 50
# A block on a region's outline could take either label, which is why Kumar and Hebert forgive it.
# Counted in full, such blocks hold the prior back from clearing the stray errors elsewhere.
# That pays in detecting one class. Among many, half of all blocks lie on outlines, and it does not.
_OUTLINE_SHARE = 0.25


class HeldOut(NamedTuple):
    """An image or tile, with the evidence of a classifier that was fitted without it."""

    log_likelihood: np.ndarray
    """float32 `(class, y, x)`."""
    labels: np.ndarray
    origin: tuple[int, int]


class _Fit(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    site_losses: np.ndarray


def tune(tree: TreePrior, class_counts: np.ndarray, held_out: Sequence[HeldOut]) -> TreePrior:
    """Balance the trees against a site's own evidence, and calibrate the sum.

    The strength is zero unless the trees clearly help. Without held-out examples, it is the usual.
    """
    tree = replace(tree, tempering=TEMPERING, strength=1.0, directness=0.0, offsets=None)
    log_shares = np.log(class_counts / class_counts.sum())
    # The trees' posterior brings the classes' shares with it, as far as it counts.
    offsets = (1 - _USUAL_WEIGHTS[0]) * log_shares
    if not held_out:
        return _weighted(tree, _USUAL_WEIGHTS, offsets)

    labels = _labelled(held_out, lambda example: example.labels)
    evidence = _labelled(held_out, lambda example: example.log_likelihood)
    marginals = _labelled(held_out, lambda one: tree.scores(one.log_likelihood, one.origin))
    everywhere = np.ones(len(labels))
    alone = _fit([evidence], labels, everywhere, [1], log_shares)
    mixed = _fit([marginals, evidence], labels, everywhere, _USUAL_WEIGHTS, offsets)
    if not _clearly_positive(alone.site_losses - mixed.site_losses, held_out):
        return _weighted(tree, [0, *alone.weights], alone.offsets)

    weights = mixed.weights
    if len(class_counts) == 2:
        outline = _labelled(held_out, lambda example: _on_outline(example.labels))
        forgiving = np.where(outline, _OUTLINE_SHARE, 1)
        weights = _fit([marginals, evidence], labels, forgiving, _USUAL_WEIGHTS, offsets).weights
    scores = weights[0] * marginals + weights[1] * evidence
    calibrated = _fit([scores], labels, everywhere, [1], offsets)
    return _weighted(tree, weights * calibrated.weights, calibrated.offsets)


def _weighted(tree: TreePrior, weights: Any, offsets: np.ndarray) -> TreePrior:
    strength, directness = map(float, weights)
    return replace(tree, strength=strength, directness=directness, offsets=offsets.astype("f4"))


def _clearly_positive(gains: np.ndarray, held_out: Sequence[HeldOut]) -> bool:
    """Whether the sites' gains, summed by example, have a positive mean with 95% confidence."""
    sizes = [(example.labels != UNLABELLED).sum() for example in held_out]
    totals = np.bincount(np.repeat(np.arange(len(sizes)), sizes), gains)
    return bool(totals.mean() * np.sqrt(len(totals) - 1) > 1.645 * totals.std())


def _labelled(held_out: Sequence[HeldOut], value: Callable[[HeldOut], np.ndarray]) -> np.ndarray:
    """Each example's `(..., y, x)` value, at the labelled sites, as one `(..., site)` array."""
    return np.concatenate([value(one)[..., one.labels != UNLABELLED] for one in held_out], axis=-1)


def _on_outline(labels: np.ndarray) -> np.ndarray:
    """Whether a site has a neighbour of another class, corners included."""
    from scipy.ndimage import maximum_filter, minimum_filter

    return maximum_filter(np.where(labels == UNLABELLED, 0, labels), 3) != minimum_filter(labels, 3)


def _fit(
    terms: Sequence[np.ndarray],
    labels: np.ndarray,
    counted: np.ndarray,
    weights: Sequence[float],
    offsets: np.ndarray,
) -> _Fit:
    """Weigh `(class, site)` terms for the least log loss, staying near the given start.

    No weight turns negative, and the last term always counts.
    """
    from scipy.optimize import minimize

    start, n_terms = np.r_[weights, offsets], len(terms)
    spreads = np.repeat([_WEIGHT_SPREAD, _OFFSET_SPREAD], [n_terms, len(offsets)])
    pull = _SITES_PER_OBSERVATION / counted.sum() / spreads**2
    stacked, shares = np.array(terms, float), counted / counted.sum()
    truth = labels, np.arange(len(labels))

    def posterior(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = np.tensordot(point[:n_terms], stacked, 1) + point[n_terms:, None]
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        totals = odds.sum(axis=0)
        return odds / totals, np.log(totals) - scores[truth]

    def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
        errors, losses = posterior(point)
        errors[truth] -= 1
        errors *= shares
        slope = np.r_[np.tensordot(stacked, errors), errors.sum(axis=1)] + pull * (point - start)
        return shares @ losses + pull @ (point - start) ** 2 / 2, slope

    lowest = [*[0] * (n_terms - 1), _LEAST_WEIGHT, *[None] * len(offsets)]
    bounds = [(low, None) for low in lowest]
    best = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
    return _Fit(best.x[:n_terms], best.x[n_terms:], posterior(best.x)[1])
