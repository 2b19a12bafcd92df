"""From class scores to labels and probabilities. Arrays are `(class, site)`."""

import numpy as np

from dask_structures.kernels.elementary import exp, larger
from dask_structures.kernels.jit import kernel

# Keeps every probability a normal float32, so that its logarithm is finite.
_LOWEST = -80.0


@kernel
def best_class(scores: np.ndarray, log_priors: np.ndarray) -> np.ndarray:
    """The first class with the highest score plus log prior."""
    label = np.zeros(scores.shape[1], np.uint8)
    best = scores[0] + log_priors[0]
    for c in range(1, len(scores)):
        for site in range(len(label)):
            score = scores[c, site] + log_priors[c]
            # Without AVX-512, a conditional store of bytes does not vectorise.
            label[site] = max(label[site], np.uint8(c * (score > best[site])))
            best[site] = larger(best[site], score)
    return label


@kernel
def softmax(scores: np.ndarray, log_priors: np.ndarray) -> np.ndarray:
    n_classes, n_sites = scores.shape
    out = np.empty((n_classes, n_sites), np.float32)
    highest = np.full(n_sites, -np.inf, np.float32)
    total = np.zeros(n_sites, np.float32)
    for c in range(n_classes):
        for site in range(n_sites):
            highest[site] = larger(highest[site], scores[c, site] + log_priors[c])
    for c in range(n_classes):
        for site in range(n_sites):
            out[c, site] = exp(max(scores[c, site] + log_priors[c] - highest[site], _LOWEST))
            total[site] += out[c, site]
    for c in range(n_classes):
        for site in range(n_sites):
            out[c, site] /= total[site]
    return out
