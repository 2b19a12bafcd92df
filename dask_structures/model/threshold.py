"""New labels from stored probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.model.stages import UNLABELLED


def class_of_interest(classes: Sequence[str], name: str | int | None) -> int:
    """The id of the named class. Of two classes, the second is meant unless one is named."""
    if name is None and len(classes) == 2:
        return 1
    if name in classes:
        return classes.index(name)
    if str(name).isdecimal() and int(str(name)) < len(classes):
        return int(str(name))
    problem = "name the class of interest" if name is None else f"there is no class {name!r}"
    raise StructuresError(f"{problem}: choose from {', '.join(classes)}")


class Threshold(NamedTuple):
    """A site has `class_id` if its probability reaches `level`, else the best of the others."""

    class_id: int
    level: float

    @classmethod
    def of(cls, classes: Sequence[str], level: float, name: str | int | None) -> "Threshold":
        if not 0 <= level <= 1:
            raise StructuresError(f"a threshold is a probability from 0 to 1, not {level}")
        return cls(class_of_interest(classes, name), level)

    def apply(self, probability: np.ndarray) -> np.ndarray:
        """uint8 `(y, x)` from `(class, y, x)`."""
        others, own = probability.copy(), probability[self.class_id]
        others[self.class_id] = np.where(own >= self.level, 2, -1)
        return np.where(np.isnan(own), UNLABELLED, others.argmax(axis=0)).astype(np.uint8)
