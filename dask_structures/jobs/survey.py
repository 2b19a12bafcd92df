"""A first look at a training set: what its masks hold, and how deep and fine its pixels are."""

from dataclasses import dataclass, field

import numpy as np

from dask_structures.errors import BadImage
from dask_structures.io.images import read_sample
from dask_structures.io.masks import Mask, read_ahead
from dask_structures.io.sources import Images
from dask_structures.jobs.runner import reduce_tasks
from dask_structures.model.encoding import MaskSurvey
from dask_structures.model.intake import IntakeSurvey

_GROUP_BYTES = 8 << 20


@dataclass(frozen=True)
class Survey:
    masks: MaskSurvey = field(default_factory=MaskSurvey)
    intake: IntakeSurvey = field(default_factory=IntakeSurvey)
    failure: str | None = None
    """Why the first unreadable image is so."""

    def __add__(self, other: "Survey") -> "Survey":
        failure = self.failure or other.failure
        return Survey(self.masks + other.masks, self.intake + other.intake, failure)


def survey(images: Images, masks: list[Mask]) -> Survey:
    weights = images.sizes + 8192
    turns = np.flatnonzero(np.diff((weights.cumsum() - weights) // _GROUP_BYTES)) + 1
    groups = [
        (images.take(indices), masks[indices[0] : indices[-1] + 1])
        for indices in np.split(np.arange(len(images)), turns)
    ]
    return reduce_tasks("survey-masks", _survey, groups)


def _survey(group: tuple[Images, list[Mask]]) -> Survey:
    images, masks = group
    images.check_visible()
    total = Survey()
    for name, reader, mask in zip(images.names, images.readers(), read_ahead(masks), strict=True):
        try:
            if isinstance(reader, BadImage):
                raise reader
            header = reader.header
            pixels = None if header.dtype == "uint8" else read_sample(reader)
        except BadImage as error:
            total += Survey(failure=f"{name}: {error}")
        else:
            total += Survey(mask.survey(header), IntakeSurvey.of(header, pixels))
    return total
