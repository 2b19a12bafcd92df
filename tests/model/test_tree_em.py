import numpy as np
import pytest

from dask_structures.model.em import run_em
from dask_structures.model.tree import summarise_trees


def draw_maps(rng, transitions, root, count):
    def choose(chances):
        return (rng.random(chances.shape[:-1])[..., None] > chances.cumsum(axis=-1)).sum(axis=-1)

    nodes = choose(np.broadcast_to(root, (count, 1, 1, len(root))))
    for level, side in (3, 4), (2, 2), (1, 2), (0, 2):
        nodes = choose(transitions[level][nodes.repeat(side, axis=1).repeat(side, axis=2)])
    return nodes.astype(np.uint8)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_em_never_lowers_the_likelihood_and_recovers_the_transitions(n_classes):
    rng = np.random.default_rng(n_classes)
    stay = np.array([0.85, 0.8, 0.75, 0.7])[:, None, None]
    truth = stay * np.eye(n_classes) + (1 - stay) * rng.dirichlet(
        np.ones(n_classes), (4, n_classes)
    )
    maps = draw_maps(rng, truth, np.full(n_classes, 1 / n_classes), 400)
    maps[rng.random(maps.shape) < 0.2] = 255
    voted = summarise_trees(maps, n_classes, None).maximise()
    fit = run_em(
        voted,
        lambda prior: summarise_trees(maps, n_classes, prior),
        lambda statistics: statistics.maximise(pseudo_count=0),
        max_iter=25,
        tol=0,
    )
    assert np.diff(fit.history).min() > -1e-9
    assert fit.history[-1] > fit.history[0]
    np.testing.assert_allclose(fit.parameters.transitions, truth, atol=0.03)
    assert abs(voted.transitions - truth).max() > 0.03
