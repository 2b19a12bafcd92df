"""The presets whose sites are 16x16 blocks."""

from dask_structures.model.blocks.paper import PaperFeatures
from dask_structures.model.recipes import MixtureRecipe, Preset, TreeRecipe

PRESETS = (
    Preset("manmade-paper", PaperFeatures(), MixtureRecipe(8, reg_covar=3e-3), TreeRecipe()),
)
