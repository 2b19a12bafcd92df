"""Presets that label every pixel: Goswami, Kalkan and Krüger's five classifiers, and `local`."""

from dask_structures.model.network import NetworkLearner
from dask_structures.model.pixels.balanced import Balanced
from dask_structures.model.pixels.dimensionality import IntrinsicDimensionality, RingFeatures
from dask_structures.model.pixels.multiscale import MultiscaleRings
from dask_structures.model.pixels.naive import NaiveLearner
from dask_structures.model.recipes import MixtureRecipe, Preset
from dask_structures.model.stages import FeatureExtractor, Learner

CLASSES = ("homogeneous", "edge", "junction", "texture")

_MIXTURES = MixtureRecipe(n_components=3, floor=1e-4)


def _preset(name: str, features: FeatureExtractor, evidence: MixtureRecipe | Learner) -> Preset:
    return Preset(name, features, evidence, class_priors="equal", classes=CLASSES)


PRESETS = (
    _preset("local", MultiscaleRings(), Balanced(NetworkLearner(hidden=12, penalty=0.7))),
    _preset("local-naive", IntrinsicDimensionality(), NaiveLearner()),
    _preset("local-central", RingFeatures(mean=False, variance=False), _MIXTURES),
    _preset("local-mean", RingFeatures(variance=False), _MIXTURES),
    _preset("local-variance", RingFeatures(mean=False), _MIXTURES),
    _preset("local-combined", RingFeatures(), _MIXTURES),
)
