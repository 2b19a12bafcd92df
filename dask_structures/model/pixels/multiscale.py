"""The `local` preset's features: ring statistics on a pyramid. None changes when an image turns."""

from dataclasses import dataclass

from dask_structures.kernels.dimensionality import ROOT_PLANES, root_rows
from dask_structures.kernels.rings import (
    RING_RADIUS,
    SHAPE_PLANES,
    SURROUND_PLANES,
    shape_rows,
    surround_rows,
)
from dask_structures.model.pixels.dimensionality import IntrinsicDimensionality
from dask_structures.model.pixels.streams import Step, Stream
from dask_structures.model.stages import register_stage


@register_stage("multiscale-rings")
@dataclass(frozen=True)
class MultiscaleRings(IntrinsicDimensionality):
    """Shape at full and half size, then the fine structure on rings of 6, 12 and 24 pixels."""

    threshold: float = 16.0

    @property
    def reach(self) -> int:
        # Shrinking by a factor and enlarging again reaches three times that factor, less three.
        fine = super().reach
        return max(2 * (fine + RING_RADIUS) + 3, fine + 8 * RING_RADIUS + 21)

    @property
    def n_features(self) -> int:
        return 2 * SHAPE_PLANES + 3 * SURROUND_PLANES

    def steps(self, grey: Stream) -> list[Step]:
        full, half = self._roots(grey), self._roots(grey.halved(1))
        near = full.halved(2)
        middle = near.halved(2)
        far = middle.halved(2)

        def surround(pooled: Stream, plane: int = 0) -> Step:
            return pooled.feeding(surround_rows, RING_RADIUS, plane)

        eighth = Stream(SURROUND_PLANES, far.shape, far.depth, surround(far))
        quarter = Stream(
            2 * SURROUND_PLANES, middle.shape, middle.depth, surround(middle), eighth.doubling
        )
        coarse = Stream(
            self.n_features - SHAPE_PLANES,
            near.shape,
            near.depth,
            half.feeding(shape_rows, RING_RADIUS),
            surround(near, SHAPE_PLANES),
            quarter.doubling,
        )
        return [full.feeding(shape_rows, RING_RADIUS), coarse.doubling]

    def _roots(self, grey: Stream) -> Stream:
        return Stream(ROOT_PLANES, grey.shape, grey.depth, self.from_tensor(grey, root_rows))
