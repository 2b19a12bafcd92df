"""Train a model: survey the masks, cache the features, then fit the evidence and the prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dask_structures import __version__
from dask_structures.errors import StructuresError
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask
from dask_structures.io.results import Snapshot
from dask_structures.io.sources import Images
from dask_structures.io.store import FEATURES, Store
from dask_structures.jobs.features import FeatureMaker
from dask_structures.jobs.fill import Filling, RunOptions, RunSummary, sampled
from dask_structures.jobs.fit_classifier import fit_classifier
from dask_structures.jobs.fit_mixtures import fit_mixtures
from dask_structures.jobs.fit_tree import fit_tree
from dask_structures.jobs.progress import log
from dask_structures.jobs.survey import survey
from dask_structures.jobs.training_set import TrainingSet
from dask_structures.model.encoding import Encoding, EncodingOptions, settle_encoding
from dask_structures.model.intake import Intake
from dask_structures.model.model import Model
from dask_structures.model.presets import find_preset
from dask_structures.model.recipes import MixtureRecipe, Preset
from dask_structures.model.stages import Evidence, FeatureExtractor


@dataclass(frozen=True)
class TrainSettings:
    preset_name: str
    overhead: bool = False
    longest_side: int | None = None
    intensity_range: tuple[float, float] | None = None
    priors: str | Sequence[float] | None = None
    """`learned`, `equal` or a weight per class. None leaves it to the preset."""
    seed: int = 0
    note: str = ""
    """Stored with the model, for its data's credit and terms."""
    features: FeatureExtractor | None = None
    """The user's own, in place of the preset's."""

    @property
    def preset(self) -> Preset:
        preset = find_preset(self.preset_name, self.overhead)
        return preset.with_features(self.features) if self.features else preset

    def for_provenance(self) -> dict[str, Any]:
        names = "overhead", "longest_side", "intensity_range", "priors", "seed", "note"
        return {name: np.array(getattr(self, name)).tolist() for name in names}

    def __post_init__(self) -> None:
        if self.priors is not None and self.preset.tree:
            raise StructuresError(f"{self.preset.name} learns its class priors with its tree")
        if isinstance(self.priors, str) and self.priors not in ("learned", "equal"):
            raise StructuresError(
                f"priors are learned, equal or a weight per class, not {self.priors!r}"
            )
        if self.preset.tree and self.preset.features.site == 1:
            raise StructuresError("a quad-tree prior needs sites larger than a pixel")
        if self.seed < 0:
            raise StructuresError(f"a seed cannot be negative, like {self.seed}")


class Trained(NamedTuple):
    model: Model
    summary: RunSummary
    """Of the features: `unchanged` counts those that were cached."""


class Training:
    """A training run's plan: the masks' encoding and the intake are settled, and nothing written.

    Pass `encoding` to keep an earlier model's classes.
    """

    def __init__(
        self,
        images: Images,
        masks: list[Mask | None] | None,
        options: EncodingOptions,
        settings: TrainSettings,
        cache: Location,
        run_options: RunOptions | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        if masks is None or not any(masks):
            raise StructuresError(
                "training needs masks: pass --masks, or a corpus ingested with them"
            )
        run_options, self.settings = run_options or RunOptions(), settings
        used = np.flatnonzero([mask is not None for mask in masks])
        self.without_mask = len(images) - len(used)
        images, paired = images.take(used), [mask for mask in masks if mask is not None]
        if run_options.sample:
            used = np.flatnonzero(sampled(images.names, run_options.sample))
            images, paired = images.take(used), [paired[index] for index in used]

        found, preset = survey(images, paired), settings.preset
        if found.failure and not found.masks.examples:
            raise StructuresError(f"no training image can be read, such as {found.failure}")
        if encoding is None:
            encoding = settle_encoding(found.masks, options, preset.classes)
        else:
            encoding = encoding.reused(options)
            encoding.check(found.masks)
        for note in found.masks.notes():
            log.warning(note)
        self.encoding = encoding
        self.intake: Intake = found.intake.intake(settings.longest_side, settings.intensity_range)
        self._prior_weights(np.ones(len(encoding.classes)))
        intake = (
            self.intake.at_scale(settings.longest_side) if settings.longest_side else self.intake
        )
        maker = FeatureMaker(preset.features, intake, encoding, preset.views)
        run_options = replace(run_options, moved=True, sample=None)
        self.filling = Filling(Store(cache, FEATURES), maker, images, list(paired), run_options)

    def run(self) -> Trained:
        summary = replace(self.filling.run("compute-features"), without_mask=self.without_mask)
        cache = Snapshot.open(self.filling.store.place, FEATURES)
        if (cache.recipe["id"], cache.attributes["listing"]) != (
            self.filling.recipe["id"],
            self.filling.listing,
        ):
            raise StructuresError(f"another training run is using {cache.store.place}")
        with TrainingSet(cache, len(self.settings.preset.views), self.settings.seed) as data:
            self._check_examples(data, summary)
            return Trained(self._fit(data), summary)

    def _check_examples(self, data: TrainingSet, summary: RunSummary) -> None:
        for name, count in zip(self.encoding.classes, data.class_counts, strict=True):
            if count:
                continue
            cause = "it is the majority of no site"
            if summary.failed:
                cause = "{} images failed, such as {}: {}".format(
                    summary.failed, *summary.first_failures[0]
                )
            raise StructuresError(f"class {name!r} has no examples: {cause}")

    def _fit(self, data: TrainingSet) -> Model:
        preset, history, tree = self.settings.preset, dict[str, Any](), None
        if preset.tree:
            tree, history["tree"], _ = fit_tree(data)
            tree = replace(tree, shifts=preset.tree.shifts)
        evidence: Evidence
        if isinstance(preset.evidence, MixtureRecipe):
            evidence, history["mixtures"], _ = fit_mixtures(data, preset.evidence)
        else:
            evidence, tree = fit_classifier(data, preset.evidence, tree, preset.tree)
        weights = self._prior_weights(data.class_counts)
        provenance = {
            "release": __version__,
            "settings": self.settings.for_provenance(),
            "images": len(data.rows.image_names()),
            "sites": data.class_counts.astype(int).tolist(),
            "history": history,
        }
        log_priors = np.log(weights / weights.sum()).astype(np.float32)
        return Model(
            preset.name,
            preset.features,
            evidence,
            log_priors,
            tree,
            self.intake,
            self.encoding,
            provenance,
        )

    def _prior_weights(self, counts: np.ndarray) -> np.ndarray:
        priors = self.settings.priors
        priors = self.settings.preset.class_priors if priors is None else priors
        if isinstance(priors, str):
            return counts if priors == "learned" else np.ones(len(counts))
        weights = np.array(priors, float)
        if weights.shape != counts.shape or not (np.isfinite(weights) & (weights > 0)).all():
            classes = ", ".join(self.encoding.classes)
            raise StructuresError(f"priors need one positive weight for each of {classes}")
        return weights
