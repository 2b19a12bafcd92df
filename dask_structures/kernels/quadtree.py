"""Exact belief propagation on a forest of quad-trees.

Nodes are numbered level by level from the leaves, row by row, and arrays are `(class, node)`.
`transitions[level, k, l]` is the chance that a node of that level has class `l` under a parent
of class `k`.
"""

import numpy as np

from dask_structures.kernels.elementary import log
from dask_structures.kernels.jit import kernel
from dask_structures.kernels.posterior import softmax

LEVEL_SHIFTS = (0, 1, 2, 3, 5)
"""Log2 of a node's side in leaves: three quad levels, then a root over up to 4x4 nodes."""
N_LINKS = len(LEVEL_SHIFTS) - 1
ROOT_SIDE = 1 << LEVEL_SHIFTS[-1]


@kernel
def link_forest(height: int, width: int, down: int, across: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's parent and each level's first node.

    The first leaf lies `down` and `across` from the corner of a root.
    """
    starts = np.zeros(N_LINKS + 2, np.int64)
    boxes = np.empty((N_LINKS + 1, 4), np.int64)
    for level, shift in enumerate(LEVEL_SHIFTS):
        top, left = down >> shift, across >> shift
        rows = ((down + height - 1) >> shift) - top + 1
        columns = ((across + width - 1) >> shift) - left + 1
        boxes[level, 0], boxes[level, 1] = top, left
        boxes[level, 2], boxes[level, 3] = rows, columns
        starts[level + 1] = starts[level] + rows * columns
    parents = np.empty(starts[N_LINKS], np.uint32)
    for level in range(N_LINKS):
        step = LEVEL_SHIFTS[level + 1] - LEVEL_SHIFTS[level]
        top, left, rows, columns = boxes[level]
        parent_top, parent_left, _, parent_columns = boxes[level + 1]
        for y in range(rows):
            row = starts[level + 1] + (((top + y) >> step) - parent_top) * parent_columns
            for x in range(columns):
                node = np.uintp(starts[level] + y * columns + x)
                parents[node] = row + ((left + x) >> step) - parent_left
    return parents, starts


@kernel
def _normalise(values: np.ndarray, first: int, last: int, totals: np.ndarray) -> None:
    for node in range(np.uintp(first), np.uintp(last)):
        totals[node] = 0.0
    for c in range(len(values)):
        for node in range(np.uintp(first), np.uintp(last)):
            totals[node] += values[c, node]
    for c in range(len(values)):
        for node in range(np.uintp(first), np.uintp(last)):
            values[c, node] /= totals[node]


@kernel
def _propagate(
    leaves: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    transitions: np.ndarray,
    root: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One pass up and one down.

    Returns each node's marginal; the evidence below it; its parent's marginal over the message
    that it sent; and the factors taken out of the evidence, whose product is the likelihood.
    """
    n_classes, n_nodes = len(leaves), starts[-1]
    below, above = np.ones((n_classes, n_nodes)), np.zeros((n_classes, n_nodes))
    marginals, scales = np.zeros((n_classes, n_nodes)), np.ones(n_nodes)
    for c in range(n_classes):
        for node in range(starts[1]):
            below[c, node] = leaves[c, node]
    for level in range(N_LINKS):
        first, last = np.uintp(starts[level]), np.uintp(starts[level + 1])
        if level:
            _normalise(below, starts[level], starts[level + 1], scales)
        for k in range(n_classes):
            for c in range(n_classes):
                chance = transitions[level, k, c]
                for node in range(first, last):
                    above[k, node] += chance * below[c, node]
            for node in range(first, last):
                below[k, parents[node]] *= above[k, node]
    for c in range(n_classes):
        for node in range(starts[N_LINKS], n_nodes):
            marginals[c, node] = root[c] * below[c, node]
    _normalise(marginals, starts[N_LINKS], n_nodes, scales)
    for level in range(N_LINKS - 1, -1, -1):
        first, last = np.uintp(starts[level]), np.uintp(starts[level + 1])
        for k in range(n_classes):
            for node in range(first, last):
                above[k, node] = marginals[k, parents[node]] / above[k, node]
            for c in range(n_classes):
                chance = transitions[level, k, c]
                for node in range(first, last):
                    marginals[c, node] += chance * above[k, node] * below[c, node]
    return marginals, below, above, scales


@kernel
def leaf_marginals(
    likelihoods: np.ndarray, shifts: np.ndarray, transitions: np.ndarray, root: np.ndarray
) -> np.ndarray:
    """Posterior marginals of `(class, y, x)` leaves, averaged over forests at several shifts."""
    n_classes, height, width = likelihoods.shape
    leaves = likelihoods.reshape(n_classes, height * width)
    out = np.zeros((n_classes, height * width))
    for down, across in shifts:
        parents, starts = link_forest(height, width, down, across)
        marginals = _propagate(leaves, parents, starts, transitions, root)[0]
        for c in range(n_classes):
            for node in range(height * width):
                out[c, node] += marginals[c, node] * (1 / len(shifts))
    return out.reshape(likelihoods.shape)


@kernel
def tree_scores(
    log_likelihood: np.ndarray,
    origin: tuple[int, int],
    shifts: np.ndarray,
    transitions: np.ndarray,
    root: np.ndarray,
    weights: tuple[float, float, float],
    offsets: np.ndarray,
) -> np.ndarray:
    """Mix float32 `(class, y, x)` evidence with its log marginals, as `TreePrior` describes."""
    tempering, strength, directness = weights
    evidence = log_likelihood.reshape(len(root), -1)
    scores = np.empty_like(evidence)
    n_classes, n_sites = evidence.shape
    for c in range(n_classes):
        for site in range(n_sites):
            scores[c, site] = tempering * evidence[c, site]
    leaves = softmax(scores, np.zeros(n_classes, np.float32)).reshape(log_likelihood.shape)
    for c in range(n_classes):
        for site in range(n_sites):
            scores[c, site] = directness * evidence[c, site] + offsets[c]
    if strength:
        anchored = np.empty_like(shifts)
        for i in range(len(shifts)):
            anchored[i, 0], anchored[i, 1] = shifts[i, 0] + origin[0], shifts[i, 1] + origin[1]
        marginals = leaf_marginals(leaves, anchored, transitions, root).reshape(evidence.shape)
        for c in range(n_classes):
            for site in range(n_sites):
                scores[c, site] += strength * log(marginals[c, site])
    return scores.reshape(log_likelihood.shape)


@kernel
def expected_counts(
    labels: np.ndarray, transitions: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The E step on a `(y, x)` label map: transition counts, root counts and log-likelihood.

    A label that is no class id is a missing leaf. Subtrees of missing leaves sum out exactly.
    """
    n_classes, flat = len(root), labels.ravel()
    parents, starts = link_forest(labels.shape[0], labels.shape[1], 0, 0)
    leaves = np.empty((n_classes, len(flat)), np.float32)
    for c in range(n_classes):
        for node in range(len(flat)):
            leaves[c, node] = flat[node] == c or flat[node] >= n_classes
    seen = np.zeros(starts[-1])
    for node in range(len(parents)):
        if node < len(flat):
            seen[node] = flat[node] < n_classes
        seen[parents[node]] = max(seen[parents[node]], seen[node])
    marginals, below, above, scales = _propagate(leaves, parents, starts, transitions, root)
    counts, root_counts = np.zeros(transitions.shape), np.zeros(n_classes)
    for k in range(n_classes):
        for level in range(N_LINKS):
            for c in range(n_classes):
                total = 0.0
                for node in range(np.uintp(starts[level]), np.uintp(starts[level + 1])):
                    total += seen[node] * above[k, node] * below[c, node]
                counts[level, k, c] = total * transitions[level, k, c]
        for node in range(starts[N_LINKS], starts[-1]):
            root_counts[k] += seen[node] * marginals[k, node]
    log_likelihood = 0.0
    for node in range(starts[1], starts[-1]):
        log_likelihood += np.log(scales[node])
    return counts, root_counts, log_likelihood


@kernel
def summed_expected_counts(
    labels: np.ndarray, shapes: np.ndarray, transitions: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Of label maps that lie end to end. With a call for each, threads would queue for the GIL."""
    counts, root_counts = np.zeros(transitions.shape), np.zeros(len(root))
    log_likelihood, start = 0.0, 0
    for height, width in shapes:
        one = labels[start : start + height * width].reshape(height, width)
        more_counts, more_root_counts, more = expected_counts(one, transitions, root)
        counts += more_counts
        root_counts += more_root_counts
        log_likelihood, start = log_likelihood + more, start + height * width
    return counts, root_counts, log_likelihood


@kernel
def voted_counts(labels: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Transition and root counts of the trees in which each node takes its children's majority."""
    flat = labels.ravel()
    parents, starts = link_forest(labels.shape[0], labels.shape[1], 0, 0)
    votes = np.zeros((starts[-1], n_classes))
    counts, root_counts = np.zeros((N_LINKS, n_classes, n_classes)), np.zeros(n_classes)
    for node in range(len(flat)):
        if flat[node] < n_classes:
            votes[parents[node], flat[node]] += 1
    for level in range(1, N_LINKS + 1):
        for node in range(starts[level], starts[level + 1]):
            winner = 0
            for c in range(n_classes):
                winner = c if votes[node, c] > votes[node, winner] else winner
            for c in range(n_classes):
                counts[level - 1, winner, c] += votes[node, c]
            if level < N_LINKS:
                votes[parents[node], winner] += votes[node, winner] > 0
            else:
                root_counts[winner] += votes[node, winner] > 0
    return counts, root_counts
