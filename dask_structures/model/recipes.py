"""What a preset chooses: features, a way to fit evidence, and a prior."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from dask_structures.model.stages import FeatureExtractor, Learner


@dataclass(frozen=True)
class MixtureRecipe:
    """A Gaussian mixture per class, by distributed EM on features scaled to 0..1."""

    n_components: int = 8
    floor: float = 1e-3
    """The least variance of a component, in any direction."""
    max_iter: int = 100
    tol: float = 1e-3


@dataclass(frozen=True)
class TreeRecipe:
    """A quad-tree prior, by distributed EM on the label maps."""

    shifts: tuple[tuple[int, int], ...] = ((0, 0),)
    """Offsets, in sites, of the forests whose posteriors are averaged."""
    tuned: bool = False
    """Whether the prior's strength and the calibration are fitted on folds split by image."""


@dataclass(frozen=True)
class Preset:
    name: str
    features: FeatureExtractor
    evidence: MixtureRecipe | Learner
    tree: TreeRecipe | None = None
    class_priors: Literal["learned", "equal"] = "learned"
    views: tuple[int, ...] = (0,)
    """Training copies of each image. Bit 1 mirrors, bit 2 turns upside down, bit 4 transposes."""
    classes: tuple[str, ...] = ()
    """Names for the class ids, used when the masks have just this many and name none."""
    overhead: "Preset | None" = None
    """The variant for images in which no direction is up, if it differs."""

    def with_features(self, features: FeatureExtractor) -> "Preset":
        """On another extractor, whose `colour` may list the features that are 0 in grey images."""
        evidence: Any = self.evidence
        if hasattr(evidence, "colour"):
            evidence = replace(evidence, colour=tuple(getattr(features, "colour", ())))
        return replace(self, features=features, evidence=evidence)
