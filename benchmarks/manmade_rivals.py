"""Ways to score the blocks of a photo, each fitted on Corel's training split."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import expit
from skimage.feature import multiscale_basic_features
from skimage.measure import block_reduce
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dask_structures as dst
from dask_structures.model.blocks.paper import PaperFeatures
from dask_structures.model.model import Model

Scorer = Callable[[np.ndarray], np.ndarray]
"""From a photo to a `(y, x)` score between 0 and 1 for man-made."""
KERNEL_SAMPLE, KERNEL_CENTRES = 15_000, 500
BLUR_BLOCKS = 1.5


def read_split(split: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    files = sorted((split / "images").iterdir())
    masks = [split / f"masks/{file.stem}.png" for file in files]
    return [np.array(Image.open(f)) for f in files], [np.array(Image.open(f)) for f in masks]


def _posterior(model: Model) -> Scorer:
    return lambda photo: model.infer(photo).probability[1]


def _paper_rows(photo: np.ndarray) -> np.ndarray:
    return PaperFeatures()(photo).reshape(14, -1).T


def _skimage_rows(photo: np.ndarray) -> np.ndarray:
    means = block_reduce(
        multiscale_basic_features(photo, channel_axis=-1, workers=1), (16, 16, 1), np.mean
    )
    return means.reshape(-1, means.shape[-1])


def _as_blocks(scores: np.ndarray, photo: np.ndarray) -> np.ndarray:
    return scores.reshape(photo.shape[0] // 16, photo.shape[1] // 16)


class Rivals:
    """Each method fits one and returns its `Scorer`. The shipped models come fitted."""

    def __init__(self, train: Path, work: Path) -> None:
        self.train, self.work = train, work
        self.photos, masks = read_split(train)
        self.labels = np.concatenate([mask.ravel() for mask in masks])

    @cached_property
    def _kernel_sample(self) -> tuple[StandardScaler, np.ndarray, np.ndarray]:
        rows = np.concatenate([_paper_rows(photo) for photo in self.photos])
        scaler = StandardScaler().fit(rows)
        chosen = np.random.default_rng(0).permutation(len(rows))[:KERNEL_SAMPLE]
        return scaler, scaler.transform(rows[chosen]), self.labels[chosen]

    def mixtures_and_tree(self) -> Scorer:
        return _posterior(dst.load_model("manmade-paper").model_)

    def mixtures_alone(self) -> Scorer:
        return _posterior(replace(dst.load_model("manmade-paper").model_, tree=None))

    def svm(self) -> Scorer:
        scaler, rows, labels = self._kernel_sample
        margin = SVC(gamma=0.01).fit(rows, labels).decision_function  # best on training folds
        return lambda photo: _as_blocks(expit(margin(scaler.transform(_paper_rows(photo)))), photo)

    def sparse_kernel(self) -> Scorer:
        scaler, rows, labels = self._kernel_sample
        fitted = LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-2, random_state=0)
        fitted.fit(rbf_kernel(rows, rows[:KERNEL_CENTRES]), labels)
        kept = np.flatnonzero(fitted.coef_[0])

        def score(photo: np.ndarray) -> np.ndarray:
            kernel = rbf_kernel(scaler.transform(_paper_rows(photo)), rows[kept])
            return _as_blocks(expit(kernel @ fitted.coef_[0, kept] + fitted.intercept_), photo)

        return score

    def skimage_forest(self) -> Scorer:
        rows = np.concatenate([_skimage_rows(photo) for photo in self.photos])
        forest = RandomForestClassifier(min_samples_leaf=5, max_samples=0.3, random_state=0)
        forest.fit(rows, self.labels)
        return lambda photo: _as_blocks(forest.predict_proba(_skimage_rows(photo))[:, 1], photo)

    def manmade(self) -> Scorer:
        return _posterior(dst.load_model("manmade").model_)

    def manmade_no_prior(self) -> Scorer:
        return _posterior(replace(dst.load_model("manmade").model_, tree=None))

    def manmade_blurred(self) -> Scorer:
        model = dst.load_model("manmade").model_

        def score(photo: np.ndarray) -> np.ndarray:
            features = model.features(photo)
            natural, made = model.evidence.log_likelihood(features.reshape(len(features), -1))
            odds = _as_blocks(made - natural, photo)
            return expit((odds + gaussian_filter(odds, BLUR_BLOCKS)) / 2)

        return score

    def manmade_deep(self) -> Scorer:
        saved = self.work / "manmade-deep"
        if not saved.exists():
            images, masks = self.train / "images", self.train / "masks"
            classifier = dst.StructureClassifier("manmade-deep")
            classifier.fit(images, masks, cache=self.work / "features").save(saved)
        return _posterior(dst.load_model(saved).model_)


RIVALS = {
    name.replace("_", "-"): method
    for name, method in vars(Rivals).items()
    if not name.startswith("_")
}
