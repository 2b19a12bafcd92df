"""Label structure in whole image corpora, on Dask, xarray and zarr."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, since every `dask` command imports this package.
_HOMES = {
    "Corpus": "api.corpus",
    "Evaluation": "api.evaluation",
    "FeatureExtractor": "model.stages",
    "GaussianMixture": "mixture",
    "LabelStore": "api.labels",
    "MixtureStatistics": "model.mixture",
    "StructureClassifier": "classifier",
    "StructuresError": "errors",
    "UNLABELLED": "model.stages",
    "evaluate": "api.evaluation",
    "export": "api.exports",
    "ingest": "api.corpus",
    "intrinsic_dimensionality": "api.dimensionality",
    "label": "api.labels",
    "load_model": "classifier",
    "open_images": "api.corpus",
    "open_labels": "api.labels",
    "open_registry": "api.retrain",
    "plot": "report",
    "register_stage": "model.stages",
    "retrain": "api.retrain",
    "review": "api.exports",
    "write_report": "report.page",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
