"""One EM pass over 2 million rows of 14 features with 8 components, beside the peers.

    python -m benchmarks.mixture_speed

Each library goes through its own `fit`, from the same start. A pass is the difference between a
longer and a shorter fit, over the difference in steps. pomegranate joins in if it is installed.
"""

import warnings
from importlib.util import find_spec

import dask.array as da
import numpy as np
import sklearn.mixture
from threadpoolctl import threadpool_limits

import dask_structures as dst
from benchmarks.measure import CORES, seconds, verdict

ROWS, FEATURES, COMPONENTS = 2_000_000, 14, 8


def estimator_fit(kind, data, means):
    start = {
        "weights_init": np.full(COMPONENTS, 1 / COMPONENTS),
        "means_init": means,
        "precisions_init": np.tile(np.eye(FEATURES, dtype=means.dtype), (COMPONENTS, 1, 1)),
    }
    return lambda steps: kind(COMPONENTS, tol=0, max_iter=steps, **start).fit(data)


def pomegranate_fit(data, means):
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel

    rows, unit = torch.from_numpy(data), np.eye(FEATURES, dtype=data.dtype)

    def fit(steps):
        parts = [Normal(mean.copy(), unit.copy(), check_data=False) for mean in means]
        model = GeneralMixtureModel(parts, check_data=False).to(rows.dtype)
        # In batches that fit the cache, which is its fastest way.
        for _ in range(steps):
            for batch in rows.split(20_000):
                model.summarize(batch)
            model.from_summaries()

    return fit


def per_pass(fit, steps):
    fit(1)
    return (seconds(lambda: fit(1 + steps), 2) - seconds(lambda: fit(1), 2)) / steps


def main() -> None:
    warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(COMPONENTS, FEATURES))
    rows = centres[rng.integers(COMPONENTS, size=ROWS)] + rng.normal(size=(ROWS, FEATURES))
    for dtype in np.float32, np.float64:
        data = rows.astype(dtype)
        means, peers = data[:COMPONENTS].copy(), {}
        for threads in sorted({1, CORES}):
            with threadpool_limits(threads):
                fit = estimator_fit(sklearn.mixture.GaussianMixture, data, means)
                peers[f"scikit-learn, BLAS on {threads}"] = per_pass(fit, 2)
        if find_spec("pomegranate"):
            peers["pomegranate"] = per_pass(pomegranate_fit(data, means), 2)
        print(f"\n{np.dtype(dtype)} on {CORES} cores")
        for name, took in peers.items():
            verdict(name, took * 1000, unit="ms")
        scikit = min(took for name, took in peers.items() if name.startswith("scikit"))
        lazy = da.from_array(data, (ROWS // 8, -1)).persist()
        for name, given in ("NumPy", data), ("Dask", lazy):
            took = per_pass(estimator_fit(dst.GaussianMixture, given, means), 20)
            verdict(
                f"ours on {name}, {took * 1000:.0f} ms: against scikit-learn",
                scikit / took,
                least=12,
            )
            verdict("  against the fastest peer", min(peers.values()) / took, least=15)


if __name__ == "__main__":
    main()
