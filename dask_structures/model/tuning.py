"""Fit the prior's strength and the calibration to evidence from images that it never saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dask_structures.model.stages import UNLABELLED
from dask_structures.model.tree import TreePrior

TEMPERINGS = (0.1, 0.3, 0.6, 1.0)
# Where cross-validation lands on photos and aerial images alike. A few images move these little.
_USUAL_TEMPERING, _USUAL_STRENGTH, _USUAL_DIRECTNESS = 0.6, 0.2, 0.65
_WEIGHT_SPREAD, _OFFSET_SPREAD = 0.3, 0.5
_LEAST_DIRECTNESS = 0.05
# Neighbouring blocks share windows and labels, so many of them amount to one observation.
_SITES_PER_OBSERVATION = 50


class HeldOut(NamedTuple):
    """An image or tile, with the evidence of a classifier that was fitted without it."""

    log_likelihood: np.ndarray
    """float32 `(class, y, x)`."""
    labels: np.ndarray
    origin: tuple[int, int]


def tune(tree: TreePrior, class_counts: np.ndarray, held_out: Sequence[HeldOut]) -> TreePrior:
    """The weights under which the held-out labels are likeliest. Without any, the usual ones."""
    # The trees' posterior brings the classes' shares with it, as far as it counts.
    offsets = (1 - _USUAL_STRENGTH) * np.log(class_counts / class_counts.sum())
    usual = np.r_[_USUAL_STRENGTH, _USUAL_DIRECTNESS, offsets]
    tempering, weights = _USUAL_TEMPERING, usual
    if held_out:
        fits = {t: _fit(replace(tree, tempering=t), held_out, usual) for t in TEMPERINGS}
        tempering = min(fits, key=lambda t: fits[t][0])
        weights = fits[tempering][1]
    return replace(
        tree,
        tempering=tempering,
        strength=float(weights[0]),
        directness=float(weights[1]),
        offsets=weights[2:].astype(np.float32),
    )


def _fit(
    tree: TreePrior, held_out: Sequence[HeldOut], usual: np.ndarray
) -> tuple[float, np.ndarray]:
    """The least penalised log loss, and the strength, directness and offsets that give it."""
    from scipy.optimize import minimize

    terms = np.concatenate([_terms(tree, example) for example in held_out], axis=2, dtype=float)
    labels = np.concatenate([labels[labels != UNLABELLED] for _, labels, _ in held_out])
    truth = labels, np.arange(len(labels))
    spreads = np.r_[_WEIGHT_SPREAD, _WEIGHT_SPREAD, np.full(len(tree.root), _OFFSET_SPREAD)]
    pull = _SITES_PER_OBSERVATION / len(labels) / spreads**2

    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = weights[0] * terms[0] + weights[1] * terms[1] + weights[2:, None]
        scores -= scores.max(axis=0)
        errors = np.exp(scores)
        totals = errors.sum(axis=0)
        loss = (np.log(totals) - scores[truth]).mean()
        errors /= totals
        errors[truth] -= 1
        slope = np.r_[np.einsum("tcs,cs->t", terms, errors), errors.sum(axis=1)] / len(labels)
        gap = weights - usual
        return loss + (pull * gap**2).sum() / 2, slope + pull * gap

    bounds = [(0, None), (_LEAST_DIRECTNESS, None), *[(None, None)] * len(tree.root)]
    best = minimize(loss_and_slope, usual, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
    return best.fun, best.x


def _terms(tree: TreePrior, example: HeldOut) -> np.ndarray:
    """What `TreePrior.scores` weighs, at the labelled sites: `(term, class, site)`."""
    evidence, labels, origin = example
    return np.stack([tree.log_marginals(evidence, origin), evidence])[:, :, labels != UNLABELLED]
