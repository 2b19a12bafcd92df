"""Plots, as `dst.plot`. Each draws on the matplotlib axes it is given, or on new ones, and
returns them."""

from dask_structures.report.plot.corpus import distribution, gallery
from dask_structures.report.plot.dimensionality import triangle
from dask_structures.report.plot.fitting import convergence, transitions
from dask_structures.report.plot.maps import class_map, overlay, posterior
from dask_structures.report.plot.scores import calibration, confusion, precision_recall, roc

__all__ = [
    "calibration",
    "class_map",
    "confusion",
    "convergence",
    "distribution",
    "gallery",
    "overlay",
    "posterior",
    "precision_recall",
    "roc",
    "transitions",
    "triangle",
]
