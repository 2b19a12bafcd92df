"""The one estimator, for every preset."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dask_structures.api.corpus import as_corpus, log_failures
from dask_structures.api.datasets import labels_dataset
from dask_structures.io.images import Selection
from dask_structures.io.location import Location
from dask_structures.io.model_files import model_id, write_model
from dask_structures.io.model_lookup import DEFAULT_MODEL, Scale, adjusted, find_model
from dask_structures.io.opening import Place
from dask_structures.io.stacks import single_image
from dask_structures.io.views import grid_of, read_view
from dask_structures.jobs.label import keeps_probability
from dask_structures.jobs.progress import log
from dask_structures.jobs.train import Training, TrainSettings
from dask_structures.model.model import Model
from dask_structures.model.stages import FeatureExtractor

if TYPE_CHECKING:
    import xarray as xr


class StructureClassifier(BaseEstimator):
    """Features per site, class evidence and an optional quad-tree prior, as a preset chooses them.

    `features` replaces the preset's extractor. `overhead` is for images in which no direction is
    up. `longest_side` shrinks larger images, now and when labelling. `priors` is `"learned"`,
    `"equal"` or a weight per class, for presets without a tree.
    """

    model_: Model

    def __init__(
        self,
        preset: str = DEFAULT_MODEL,
        *,
        features: FeatureExtractor | None = None,
        overhead: bool = False,
        longest_side: int | None = None,
        intensity_range: tuple[float, float] | None = None,
        priors: str | Sequence[float] | None = None,
        seed: int = 0,
        note: str = "",
    ) -> None:
        self.preset = preset
        self.features = features
        self.overhead = overhead
        self.longest_side = longest_side
        self.intensity_range = intensity_range
        self.priors = priors
        self.seed = seed
        self.note = note

    @property
    def classes_(self) -> tuple[str, ...]:
        return self.model_.classes

    def fit(
        self,
        corpus: Any,
        masks: Any = None,
        *,
        cache: Place | None = None,
        storage_options: dict[str, Any] | None = None,
    ) -> Self:
        """Train on a corpus with masks.

        Features go to a temporary folder. Name a `cache` that all workers can see when they are
        on other machines; it is kept, so a later or an interrupted fit reuses it.
        """
        parameters = self.get_params(deep=False)
        settings = TrainSettings(parameters.pop("preset"), **parameters)
        corpus = as_corpus(corpus, masks)
        images = corpus.list_images()
        with ExitStack() as exits:
            folder = cache or exits.enter_context(
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            )
            place = Location.of(folder, storage_options)
            model, summary = Training(
                images, corpus.list_masks(images), corpus.encoding, settings, place
            ).run()
        log.info("Classes: %s", model.encoding.describe())
        log_failures(summary)
        self.summary_ = summary
        return self._holding(model)

    def predict(
        self,
        image: Any,
        *,
        scale: Scale = None,
        intensity_range: tuple[float, float] | None = None,
        prior: bool = True,
        probabilities: bool | None = None,
        bands: Sequence[int] | None = None,
    ) -> "xr.Dataset":
        """Label one `(y, x[, channel])` image in memory, as `label` would its file."""
        check_is_fitted(self)
        model, identifier = self.model_, self.model_id_
        if (scale, intensity_range, prior) != (None, None, True):
            model = adjusted(model, scale, intensity_range, prior)
            identifier = model_id(model)
        reader = single_image(image, Selection(None if bands is None else tuple(bands)))
        grid = grid_of(reader.header, model.intake, model.features.site)
        view = read_view(reader, model.intake, grid)
        label, probability = view.label(model, keeps_probability(model, probabilities))
        probability = None if probability is None else np.moveaxis(probability, 0, -1)
        return labels_dataset(label, probability, grid, model.classes, identifier)

    def save(
        self, path: Place, *, overwrite: bool = False, storage_options: dict[str, Any] | None = None
    ) -> None:
        """Write a folder of JSON and arrays. Another model is replaced only with `overwrite`."""
        check_is_fitted(self)
        write_model(self.model_, Location.of(path, storage_options), overwrite)

    def _html_repr(self) -> str:
        """What scikit-learn's hooks show in a notebook."""
        from dask_structures.report.displays import model_html

        return model_html(self)

    def _holding(self, model: Model) -> Self:
        self.model_, self.model_id_ = model, model_id(model)
        return self


def load_model(
    name_or_path: Place = DEFAULT_MODEL, *, storage_options: dict[str, Any] | None = None
) -> StructureClassifier:
    """Open a saved model, a registry's current one, or a shipped one by name."""
    model = find_model(name_or_path, storage_options)
    settings = model.provenance.get("settings", {})
    is_own = type(model.features).__module__.partition(".")[0] != __package__
    features = model.features if is_own else None
    return StructureClassifier(model.preset, features=features, **settings)._holding(model)
