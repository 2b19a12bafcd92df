"""Every preset by name. Importing this registers every built-in stage."""

from dask_structures.errors import StructuresError
from dask_structures.model import mixture_evidence, network  # noqa: F401
from dask_structures.model.blocks import presets as blocks
from dask_structures.model.pixels import presets as pixels
from dask_structures.model.recipes import Preset

PRESETS = {preset.name: preset for preset in (*blocks.PRESETS, *pixels.PRESETS)}


def find_preset(name: str, overhead: bool = False) -> Preset:
    if name not in PRESETS:
        raise StructuresError(f"there is no preset {name!r}: choose from {', '.join(PRESETS)}")
    preset = PRESETS[name]
    return (preset.overhead or preset) if overhead else preset
