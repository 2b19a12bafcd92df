"""Features, evidence, priors, presets, metrics and the model file. Nothing here knows Dask."""
