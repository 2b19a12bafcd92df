import dask
import dask.array as da
import numpy as np
import pytest
import sklearn.mixture
from sklearn.utils.estimator_checks import parametrize_with_checks

import dask_structures as dst

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def blobs(seed, rows=3000, features=5, centres=3):
    rng = np.random.default_rng(seed)
    member = rng.integers(centres, size=rows)
    shapes = np.eye(features) + 0.3 * rng.normal(size=(centres, features, features))
    noise = np.einsum("nij,nj->ni", shapes[member], rng.normal(size=(rows, features)))
    return 2 * rng.normal(size=(centres, features))[member] + noise


def start(data, k=3, **more):
    precisions = np.tile(np.eye(data.shape[1]), (k, 1, 1))
    given = {
        "weights_init": np.full(k, 1 / k),
        "means_init": data[:k],
        "precisions_init": precisions,
    }
    return {"n_components": k, "tol": 0, "max_iter": 10, **given, **more}


def assert_same_mixture(found, expected, tolerance=1e-8):
    for name in "weights_", "means_", "covariances_", "precisions_cholesky_", "lower_bound_":
        np.testing.assert_allclose(
            getattr(found, name), getattr(expected, name), tolerance, tolerance
        )


@parametrize_with_checks([dst.GaussianMixture(2)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("features", [1, 2, 3, 4, 7, 14, 17])
@pytest.mark.parametrize("lazy", [False, True])
def test_matches_scikit_learn_from_the_same_start(features, lazy):
    data = blobs(features, features=features)
    given = da.from_array(data, chunks=(701, 2)) if lazy else data
    ours = dst.GaussianMixture(**start(data)).fit(given)
    theirs = sklearn.mixture.GaussianMixture(**start(data)).fit(data)
    assert_same_mixture(ours, theirs)
    for method in "predict", "predict_proba", "score_samples", "score", "bic", "aic":
        found = getattr(ours, method)(given)
        assert isinstance(found, da.Array) == (lazy and np.ndim(found) > 0)
        np.testing.assert_allclose(np.asarray(found), getattr(theirs, method)(data), 1e-7, 1e-7)


def test_float32_keeps_narrow_components_far_from_the_origin():
    data = (blobs(0) * 0.01 + 100).astype(np.float32)
    settings = start(data.astype(float), precisions_init=np.tile(1e4 * np.eye(5), (3, 1, 1)))
    ours = dst.GaussianMixture(**settings).fit(data)
    exact = sklearn.mixture.GaussianMixture(**settings).fit(data.astype(float))
    np.testing.assert_allclose(ours.covariances_, exact.covariances_, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_em_never_lowers_the_likelihood(seed):
    model = dst.GaussianMixture(6, tol=0, max_iter=30, reg_covar=0, random_state=seed)
    steps = np.diff(model.fit(blobs(seed)).lower_bounds_)
    assert steps.min() > -1e-12 and steps.sum() > 0


def test_weights_equal_repeated_rows():
    data, weights = blobs(1), np.random.default_rng(1).integers(4, size=3000)
    weighted = dst.GaussianMixture(3, random_state=0).fit(
        da.from_array(data, 500), sample_weight=da.from_array(weights, 777)
    )
    assert_same_mixture(
        weighted, dst.GaussianMixture(3, random_state=0).fit(data.repeat(weights, 0))
    )


def test_warm_start_and_merged_statistics_continue_the_same_run():
    data = blobs(2)
    stepped = dst.GaussianMixture(**start(data, max_iter=3, warm_start=True))
    stepped.fit(data).fit(data)
    for _ in range(4):
        stepped.update(stepped.statistics(data[:10]) + stepped.statistics(data[10:]))
    assert_same_mixture(stepped, dst.GaussianMixture(**start(data)).fit(data))


def test_a_component_that_loses_its_rows_starts_again():
    data = np.random.default_rng(0).normal(size=(3000, 2)) + np.repeat(
        [[0, 0], [9, 0], [0, 9]], 1000, 0
    )
    means = np.array([[0, 9], [4, 0], [1e4, 1e4]])
    model = dst.GaussianMixture(**start(data, means_init=means, max_iter=60)).fit(data)
    np.testing.assert_allclose(model.weights_, 1 / 3, atol=0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_component_that_collapses_on_a_point_ends_no_run(dtype):
    data = np.vstack([blobs(3), np.full((200, 5), 30.0)]).astype(dtype)
    model = dst.GaussianMixture(4, reg_covar=0, random_state=0).fit(data)
    assert np.isfinite(model.score_samples(data)).all()
    assert model.weights_[model.predict(data[-1:])] == pytest.approx(200 / 3200)


def test_unknown_and_empty_chunks():
    data = blobs(4)
    data[:600, 0] = -99
    lazy = da.from_array(data, (500, 5))
    found = dst.GaussianMixture(3, random_state=0).fit(lazy[lazy[:, 0] > -99])
    assert_same_mixture(found, dst.GaussianMixture(3, random_state=0).fit(data[600:]))


def test_a_cluster_gives_the_same_bits(cluster):
    lazy = da.from_array(blobs(5), (60, 5))
    on_cluster = dst.GaussianMixture(3, max_iter=3, random_state=0).fit(lazy)
    with dask.config.set(scheduler="threads"):
        on_threads = dst.GaussianMixture(3, max_iter=3, random_state=0).fit(lazy)
    assert_same_mixture(on_cluster, on_threads, 0)


def test_nan_in_a_lazy_array_is_an_error():
    data = blobs(6)
    settings = start(data)
    data[2900, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        dst.GaussianMixture(**settings).fit(da.from_array(data, 500))
