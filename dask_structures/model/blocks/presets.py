"""The presets whose sites are 16x16 blocks."""

from dataclasses import replace

from dask_structures.model.blocks.deep import DeepFeatures
from dask_structures.model.blocks.networks import BaggedNetworks
from dask_structures.model.blocks.paper import PaperFeatures
from dask_structures.model.blocks.rich import COLOUR, RichFeatures
from dask_structures.model.recipes import MixtureRecipe, Preset, TreeRecipe

# No two forests share an edge between nodes of 8x8 blocks, and the roots' edges are spread out.
SHIFTED_TREES = TreeRecipe(
    shifts=((0, 0), (5, 18), (10, 7), (15, 29), (20, 11), (25, 25), (30, 20), (19, 14)), tuned=True
)

_MANMADE = Preset("manmade", RichFeatures(), BaggedNetworks(colour=COLOUR), SHIFTED_TREES)
_PAPER = Preset("manmade-paper", PaperFeatures(), MixtureRecipe(8, floor=0.05), TreeRecipe())
_DEEP = Preset("manmade-deep", DeepFeatures(), BaggedNetworks(sample_size=80_000), SHIFTED_TREES)

PRESETS = (
    # The features already ignore mirroring. Colour casts differ more between aerial scenes.
    replace(
        _MANMADE,
        overhead=replace(
            _MANMADE, views=(0, 2, 4, 5), evidence=BaggedNetworks(colour=COLOUR, grey_share=0.5)
        ),
    ),
    _PAPER,
    _DEEP,
)
