"""A Gaussian mixture with scikit-learn's interface, for Dask and NumPy arrays."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import dask.array as da
import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dask_structures.errors import StructuresError
from dask_structures.jobs.array_mixture import Rows
from dask_structures.jobs.progress import progress_bar
from dask_structures.model.em import Fit, run_em
from dask_structures.model.mixture import Mixture, MixtureStatistics, initial_mixture

_START_ROWS = 50_000


class GaussianMixture(DensityMixin, BaseEstimator):
    """Full-covariance Gaussian mixture, fitted by EM over the blocks of an array.

    Parameters and attributes are those of `sklearn.mixture.GaussianMixture`. The start is k-means
    on a seeded sample of at most 50,000 rows. float32 data is computed in float32 and summed in
    float64. Methods return Dask arrays for Dask arrays. Each step reads the whole array, so
    persist one that is costly to compute.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._check_parameters()
        resumes = self.warm_start and hasattr(self, "converged_")
        rows = self._rows(X, sample_weight, reset=not resumes)
        if sum(rows.sizes) < self.n_components:
            raise StructuresError(
                f"n_samples={sum(rows.sizes)} is too few for n_components={self.n_components}"
            )
        if resumes:
            fits = [self._run(rows, self._mixture(), self.lower_bound_)]
        else:
            seeds = check_random_state(self.random_state).randint(2**31, size=self.n_init)
            fits = [self._run(rows, self._start(rows, seed), -np.inf) for seed in seeds.tolist()]
        best = max(fits, key=lambda fit: fit.history[-1:])
        self._keep(best)
        if not best.converged and self.max_iter:
            message = f"EM did not converge in {self.max_iter} steps: raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def statistics(self, X: Any, sample_weight: Any = None) -> MixtureStatistics:
        """The E step. Add the results for any split of the data, then call `update`."""
        mixture = self._mixture()
        return self._rows(X, sample_weight, reset=False).summarise(mixture)

    def update(self, statistics: MixtureStatistics) -> Self:
        """The M step."""
        check_is_fitted(self)
        history = [*self.lower_bounds_, statistics.mean_log_likelihood]
        converged = abs(history[-1] - self.lower_bound_) < self.tol
        self._keep(Fit(statistics.maximise(self.reg_covar), history, converged))
        return self

    def score_samples(self, X: Any) -> Any:
        mixture = self._mixture()
        return self._per_row(X, lambda rows: mixture.log_density(rows.T))

    def predict(self, X: Any) -> Any:
        mixture = self._mixture()
        return self._per_row(X, lambda rows: mixture.component_log_densities(rows.T).argmax(axis=0))

    def predict_proba(self, X: Any) -> Any:
        mixture = self._mixture()
        return self._per_row(X, lambda rows: softmax(mixture.component_log_densities(rows.T).T, 1))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood."""
        return self.statistics(X, sample_weight).mean_log_likelihood

    def bic(self, X: Any) -> float:
        statistics = self.statistics(X)
        return (
            self._n_parameters() * np.log(statistics.counts.sum()) - 2 * statistics.log_likelihood
        )

    def aic(self, X: Any) -> float:
        return 2 * self._n_parameters() - 2 * self.statistics(X).log_likelihood

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Random rows, and the component of each."""
        mixture, random = self._mixture(), check_random_state(self.random_state)
        counts = random.multinomial(n_samples, mixture.weights)
        rows = map(random.multivariate_normal, mixture.means, mixture.covariances, counts)
        return np.vstack(list(rows)), np.repeat(np.arange(len(counts)), counts)

    def _n_parameters(self) -> int:
        n_components, n_features = self._mixture().means.shape
        return n_components * (n_features * (n_features + 3) // 2 + 1) - 1

    def _mixture(self) -> Mixture:
        check_is_fitted(self)
        return Mixture(self.weights_, self.means_, self.covariances_)

    def _keep(self, fit: Fit[Mixture]) -> None:
        mixture = fit.parameters
        self.weights_, self.means_, self.covariances_ = (
            mixture.weights,
            mixture.means,
            mixture.covariances,
        )
        self.precisions_cholesky_ = factors = mixture.precisions_cholesky
        self.precisions_ = factors @ factors.transpose(0, 2, 1)
        self.converged_, self.n_iter_ = fit.converged, len(fit.history)
        self.lower_bounds_: list[float] = fit.history
        self.lower_bound_: float = fit.history[-1] if fit.history else -np.inf

    def _run(self, rows: Rows, start: Mixture, previous: float) -> Fit[Mixture]:
        with progress_bar("fit-mixture", None, "step") as bar:

            def maximise(statistics: MixtureStatistics) -> Mixture:
                if not statistics.counts.any():
                    raise StructuresError("all sample weights are zero")
                bar.update()
                return statistics.maximise(self.reg_covar)

            return run_em(
                start,
                rows.summarise,
                maximise,
                max_iter=self.max_iter,
                tol=self.tol,
                previous=previous,
            )

    def _start(self, rows: Rows, seed: int) -> Mixture:
        k, d = self.n_components, self.n_features_in_
        weights = _given("weights_init", self.weights_init, (k,))
        means = _given("means_init", self.means_init, (k, d))
        precisions = _given("precisions_init", self.precisions_init, (k, d, d))
        if weights is not None and (weights.min() < 0 or not np.isclose(weights.sum(), 1)):
            raise StructuresError("weights_init must be non-negative and sum to 1")
        if precisions is not None and np.linalg.eigvalsh(precisions).min() <= 0:
            raise StructuresError("precisions_init must be positive definite")
        given: list[Any] = [
            weights,
            means,
            None if precisions is None else np.linalg.inv(precisions),
        ]
        if any(part is None for part in given):
            sample, sample_weights = rows.sample(_START_ROWS, seed)
            if not sample_weights.any():
                raise StructuresError("all sample weights are zero in the sample that starts EM")
            found = initial_mixture(check_array(sample), sample_weights, k, self.reg_covar, seed)
            defaults = found.weights, found.means, found.covariances
            given = [d if part is None else part for part, d in zip(given, defaults, strict=True)]
        return Mixture(*given)

    def _checked(self, X: Any, reset: bool, finite: bool = True) -> Any:
        if not isinstance(X, da.Array):
            types = [np.float64, np.float32]
            return validate_data(self, X, reset=reset, dtype=types, ensure_all_finite=finite)
        if X.ndim != 2 or X.dtype.kind not in "biuf":
            raise StructuresError(f"expected a 2D array of real numbers, not {X.ndim}D {X.dtype}")
        validate_data(self, np.zeros((1, X.shape[1])), reset=reset)
        return X if X.dtype == np.float32 else X.astype(np.float64)

    def _rows(self, X: Any, weights: Any, reset: bool) -> Rows:
        # The E step finds NaN at no cost.
        X = self._checked(X, reset, finite=False)
        if weights is not None:
            if not isinstance(weights, da.Array):
                weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
            if weights.ndim != 1 or not (np.isnan(X.shape[0]) or weights.shape == X.shape[:1]):
                raise StructuresError(
                    f"sample_weight has the shape {weights.shape}, not {X.shape[:1]}"
                )
            if not weights.min() >= 0:
                raise StructuresError("a sample weight is negative or NaN")
        return Rows(X, weights)

    def _per_row(self, X: Any, function: Callable[[np.ndarray], np.ndarray]) -> Any:
        X = self._checked(X, reset=False)
        if not isinstance(X, da.Array):
            return function(X)
        meta = function(np.zeros((0, X.shape[1]), X.dtype))
        return X.rechunk({1: -1}).map_blocks(
            lambda rows: function(check_array(rows, ensure_min_samples=0)),
            chunks=(X.chunks[0], *meta.shape[1:]),
            drop_axis=[] if meta.ndim == 2 else [1],
            meta=meta,
            token="apply-mixture",
        )

    def _check_parameters(self) -> None:
        if self.covariance_type != "full":
            raise StructuresError(f"covariance_type must be 'full', not {self.covariance_type!r}")
        for name, least in {"n_components": 1, "n_init": 1, "max_iter": 0}.items():
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise StructuresError(f"{name} must be a whole number from {least}, not {value!r}")
        if not (self.tol >= 0 and self.reg_covar >= 0):
            raise StructuresError("tol and reg_covar cannot be negative")


def _given(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    if value is None:
        return None
    array = check_array(value, ensure_2d=False, allow_nd=True, dtype=float, copy=True)
    if array.shape != shape:
        raise StructuresError(f"{name} has the shape {array.shape}, not {shape}")
    return array
