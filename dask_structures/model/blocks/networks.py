"""The block presets' classifier: a few small networks, averaged into one wide one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_structures.model.network import NetworkEvidence, evidence_from, standardise

_BATCH = 256
_ROUNDS = 20


@dataclass(frozen=True)
class BaggedNetworks:
    networks: int = 4
    hidden: int = 24
    penalty: float = 0.5
    steps: int = 2000
    """Batches per network, unless the sample is too small to need them."""
    colour: tuple[int, ...] = ()
    """Features that are 0 in a grey image. A share of the rows is shown that way."""
    grey_share: float = 0.2
    sample_size: int = 120_000

    def fit(
        self, features: np.ndarray, labels: np.ndarray, n_classes: int, seed: int
    ) -> NetworkEvidence:
        rows, mean, spread = standardise(features)
        grey = -(mean / spread)[list(self.colour)]
        members = [
            evidence_from(*self._train(rows, labels, n_classes, grey, rng), mean, spread, labels)
            for rng in np.random.default_rng(seed).spawn(self.networks)
        ]
        outputs = np.array([member.output for member in members]) / np.float32(len(members))
        return NetworkEvidence(
            np.vstack([member.hidden for member in members]),
            np.column_stack([outputs[:, :, 0].sum(axis=0), *outputs[:, :, 1:]]),
        )

    def _train(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        n_classes: int,
        grey: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Any, Any]:
        """Weights and biases, averaged over the last half of training to cancel Adam's jitter."""
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            (self.hidden,),
            alpha=self.penalty,
            batch_size=_BATCH,
            learning_rate_init=4e-3,
            shuffle=False,
            random_state=int(rng.integers(2**32)),
        )
        steps = np.clip(50 * len(labels) // _BATCH, self.steps // 10, self.steps)
        history = []
        for _ in range(_ROUNDS):
            drawn = rng.integers(len(labels), size=max(steps // _ROUNDS, 1) * _BATCH)
            batch = rows[drawn]
            greyed = np.flatnonzero(rng.random(len(drawn)) < self.grey_share)
            batch[greyed[:, None], list(self.colour)] = grey
            network.partial_fit(batch, labels[drawn], classes=np.arange(n_classes))
            history.append([array.copy() for array in (*network.coefs_, *network.intercepts_)])
        means = [np.mean(arrays, axis=0) for arrays in zip(*history[_ROUNDS // 2 :], strict=True)]
        return means[:2], means[2:]
