"""The per-image summary that a store's table holds."""

import numpy as np

from dask_structures.kernels.jit import summing_kernel


@summing_kernel
def class_counts(label: np.ndarray, n_classes: int) -> np.ndarray:
    """How many of a flat array's sites have each class."""
    counts = np.zeros(n_classes, np.int64)
    for c in range(n_classes):
        count, wanted = 0, np.uint8(c)
        for site in range(len(label)):
            count += label[site] == wanted
        counts[c] = count
    return counts


@summing_kernel
def confidence_sum(label: np.ndarray, probability: np.ndarray) -> float:
    """The sum over labelled sites of their class's probability, from `(class, site)`."""
    total = np.float64(0)
    for c in range(len(probability)):
        for site in range(len(label)):
            total += probability[c, site] if label[site] == c else np.float32(0)
    return total
