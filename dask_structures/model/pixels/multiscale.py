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
        # The widest ring runs ahead, so what it reads must wait for the narrower ones.
        lag = self.reach + RING_RADIUS
        full, half = self._roots(grey.keep(lag)).keep(lag), self._roots(grey.halved(1))
        near = full.halved(2).keep(lag // 2 + RING_RADIUS)
        middle = near.halved(2).keep(lag // 4 + RING_RADIUS)
        far = middle.halved(2)

        def surround(pooled: Stream, plane: int = 0) -> Step:
            return pooled.feeding(surround_rows, RING_RADIUS, plane)

        eighth = far.beside(SURROUND_PLANES, surround(far))
        quarter = middle.beside(2 * SURROUND_PLANES, surround(middle), eighth.doubling())
        coarse = near.beside(
            self.n_features - SHAPE_PLANES,
            half.feeding(shape_rows, RING_RADIUS),
            surround(near, SHAPE_PLANES),
            quarter.doubling(),
        )
        return [full.feeding(shape_rows, RING_RADIUS), coarse.doubling()]

    def _roots(self, grey: Stream) -> Stream:
        return grey.beside(ROOT_PLANES, self.from_tensor(grey, root_rows))
