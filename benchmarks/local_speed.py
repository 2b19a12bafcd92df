"""One core's speed at confidences and at pixel labels, beside the usual libraries.

    python -m benchmarks.local_speed ../shared/data/bsds-local

Every contender starts from the same decoded photos: grey for confidences, RGB for labels.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.feature import structure_tensor, structure_tensor_eigenvalues
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import dask_structures as dst
from dask_structures.model.mixture import Mixture
from dask_structures.model.model import Model
from dask_structures.model.pixels.dimensionality import IntrinsicDimensionality
from tests.model.pixels import oracle

Contender = Callable[[np.ndarray], object]
ROUNDS = 5
# What is timed, its peer, and how many times as fast it should be.
TARGETS = [
    ("confidences", "OpenCV", 4),
    ("confidences", "scikit-image", 25),
    ("confidences", "scikit-image, float32", 25),
    ("dst.intrinsic_dimensionality", "OpenCV", 4),
    ("dst.intrinsic_dimensionality", "scikit-image", 25),
    ("local-combined", "OpenCV", 1),
    ("local-combined, predict", "OpenCV", 1),
    ("local-combined", "SciPy and mixtures", 50),
    ("local", "SciPy and network", 25),
    ("local", "SciPy and mixtures", 25),
    ("local, predict", "SciPy and network", 25),
]


def usual_mixtures(model: Model) -> Contender:
    """The same model in SciPy and scikit-learn, in float32."""
    evidence, mixtures = model.evidence, []
    for part in map(slice, evidence.bounds[:-1], evidence.bounds[1:]):
        ours = Mixture(evidence.weights[part], evidence.means[part], evidence.covariances[part])
        theirs = GaussianMixture(len(ours.weights))
        theirs.weights_, theirs.means_ = np.float32(ours.weights), np.float32(ours.means)
        theirs.precisions_cholesky_ = np.float32(ours.precisions_cholesky)
        mixtures.append(theirs)

    def label(image: np.ndarray) -> np.ndarray:
        rows = oracle.ring_features(oracle.grey(image, np.float32)).reshape(6, -1).T
        scores = np.column_stack([mixture.score_samples(rows) for mixture in mixtures])
        return (scores + model.log_priors).argmax(axis=1)

    return label


def usual_network(model: Model) -> Contender:
    hidden, output = model.evidence.hidden, model.evidence.output
    network, n_features = MLPClassifier((len(hidden),)), hidden.shape[1] - 1
    network.partial_fit(np.zeros((1, n_features), np.float32), [0], classes=range(len(output)))
    network.coefs_ = [hidden[:, 1:].T.copy(), output[:, 1:].T.copy()]
    network.intercepts_ = [hidden[:, 0].copy(), output[:, 0] + model.log_priors]

    def label(image: np.ndarray) -> np.ndarray:
        features = oracle.multiscale_rings(oracle.grey(image, np.float32))
        return network.predict(features.reshape(n_features, -1).T)

    return label


def tensor_eigenvalues(image: np.ndarray) -> np.ndarray:
    return structure_tensor_eigenvalues(structure_tensor(image, 1.4))


def our_labels(model: Model) -> Contender:
    return lambda image: model.infer(image, with_probability=False).label


def nanoseconds_per_pixel(contender: Contender, images: list[np.ndarray]) -> float:
    contender(images[0])
    start = time.perf_counter()
    for image in images:
        contender(image)
    return (time.perf_counter() - start) * 1e9 / sum(i.shape[0] * i.shape[1] for i in images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="holds train/ and test/, with images/ and masks/")
    data = parser.parse_args().data
    corpus = dst.open_images(data / "train/images", masks=data / "train/masks")
    combined, local = dst.StructureClassifier("local-combined").fit(corpus), dst.load_model("local")
    photos = [Image.open(path) for path in sorted((data / "test/images").iterdir())[:20]]
    grey, rgb = ([np.asarray(photo.convert(mode)) for photo in photos] for mode in ("L", "RGB"))

    contenders = {
        "confidences": (IntrinsicDimensionality(), grey),
        "dst.intrinsic_dimensionality": (dst.intrinsic_dimensionality, grey),
        "OpenCV": (lambda image: cv2.cornerEigenValsAndVecs(image, 5, 3), grey),
        "scikit-image": (tensor_eigenvalues, grey[:5]),
        "scikit-image, float32": (tensor_eigenvalues, [np.float32(image) for image in grey[:5]]),
        "local-combined": (our_labels(combined.model_), rgb),
        "local-combined, predict": (combined.predict, rgb),
        "SciPy and mixtures": (usual_mixtures(combined.model_), rgb[:2]),
        "local": (our_labels(local.model_), rgb),
        "local, predict": (local.predict, rgb),
        "SciPy and network": (usual_network(local.model_), rgb[:2]),
    }
    for pair in ("local-combined", "SciPy and mixtures"), ("local", "SciPy and network"):
        ours, theirs = (np.ravel(contenders[name][0](rgb[0])) for name in pair)
        print(f"{' agrees with '.join(pair)} on {np.mean(ours == theirs):.3%} of pixels")

    cv2.setNumThreads(1)
    with threadpool_limits(1):
        rounds = [[nanoseconds_per_pixel(*c) for c in contenders.values()] for _ in range(ROUNDS)]
    took = dict(zip(contenders, np.median(rounds, axis=0), strict=True))
    print("\n| ours | ns per pixel | peer | ns per pixel | times as fast | target |")
    print("|---" * 6 + "|")
    for ours, peer, target in TARGETS:
        cells = f"{ours} | {took[ours]:.1f} | {peer} | {took[peer]:.1f}"
        print(f"| {cells} | {took[peer] / took[ours]:.1f} | {target} |")


if __name__ == "__main__":
    main()
