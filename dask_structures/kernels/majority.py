"""Counting the marks of a mask, and reducing them to one class per site."""

import numpy as np

from dask_structures.kernels.jit import kernel


@kernel
def present(values: np.ndarray) -> np.ndarray:
    """Which of the 256 bytes occur in a flat uint8 array."""
    found = np.zeros(256, np.bool_)
    for start in range(0, values.size, 256):
        run = values[start : start + 256]
        differ = np.uint8(0)
        for index in range(run.size):
            differ |= run[index] ^ run[0]
        for index in range(run.size if differ else 1):
            found[run[index]] = True
    return found


@kernel
def majority(
    values: np.ndarray, classes: np.ndarray, n_classes: int, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The commonest class of each site, or 255 where under half of its pixels have one.

    `classes` maps the bytes of `values` to class ids or 255. `rows` and `columns` are
    `(site, 2)`: where each site's pixels start and stop. A tie goes to the lower id.
    """
    labels = np.empty((len(rows), len(columns)), np.uint8)
    votes = np.zeros(256, np.int64)
    for row in range(len(rows)):
        band = values[rows[row, 0] : rows[row, 1]]
        # Most sites hold one value. Whole lines show which do, at the speed of SIMD.
        first = band[0]
        differ = np.zeros(first.size, np.uint8)
        for y in range(1, len(band)):
            line = band[y]
            for x in range(first.size):
                differ[x] |= line[x] ^ first[x]
        for column in range(len(columns)):
            left, right = np.uint64(columns[column, 0]), np.uint64(columns[column, 1])
            mixed = np.uint8(0)
            for x in range(left, right):
                mixed |= differ[x] | (first[x] ^ first[left])
            if not mixed:
                labels[row, column] = classes[first[left]]
                continue
            votes[:n_classes] = 0
            votes[255] = 0
            for y in range(len(band)):
                for x in range(left, right):
                    votes[classes[band[y, x]]] += 1
            best, labelled = 0, 0
            for label in range(n_classes):
                labelled += votes[label]
                if votes[label] > votes[best]:
                    best = label
            labels[row, column] = best if labelled >= votes[255] else 255
    return labels


@kernel
def number_distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number flat int32 keys as they first appear. Gives up, with 257 keys, if bytes cannot."""
    numbers = np.zeros(keys.size, np.uint8)
    distinct = np.zeros(257, np.int32)
    n_distinct, last = 0, 0
    for index in range(keys.size):
        if keys[index] != distinct[last] or n_distinct == 0:
            distinct[n_distinct] = keys[index]
            last = 0
            while distinct[last] != keys[index]:
                last += 1
            n_distinct = max(n_distinct, last + 1)
            if n_distinct > 256:
                break
        numbers[index] = last
    return numbers, distinct[:n_distinct]
