"""The one EM loop."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

Parameters = TypeVar("Parameters")


class Fit(NamedTuple, Generic[Parameters]):
    parameters: Parameters
    history: list[Any]
    """The mean log-likelihood before each step."""
    converged: bool


def run_em(
    parameters: Parameters,
    summarise: Callable[[Parameters], Any],
    maximise: Callable[[Any], Parameters],
    *,
    max_iter: int,
    tol: float,
    previous: float = -np.inf,
) -> Fit[Parameters]:
    """Step until the statistics' `mean_log_likelihood`, one or several, gains under `tol`."""
    history = []
    for _ in range(max_iter):
        statistics = summarise(parameters)
        parameters = maximise(statistics)
        history.append(statistics.mean_log_likelihood)
        if np.max(np.abs(np.subtract(history[-1], previous))) < tol:
            return Fit(parameters, history, True)
        previous = history[-1]
    return Fit(parameters, history, False)
