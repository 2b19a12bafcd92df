import time
from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.mask_options import mask_options
from dask_structures.cli.output import images, printable, report_failures
from dask_structures.cli.plans import report_plan
from dask_structures.errors import StructuresError

_WORTH_RESUMING_SECONDS = 60


def _priors(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text in (None, "learned", "equal"):
        return text
    try:
        return tuple(float(part) for part in str(text).split(","))
    except ValueError:
        raise click.BadParameter(
            "write learned, equal, or weights such as 0.5,0.18,0.02,0.3"
        ) from None


@click.command()
@click.argument("source")
@click.argument("destination", metavar="MODEL")
@mask_options
@click.option(
    "--preset",
    "preset_name",
    default="manmade",
    show_default=True,
    metavar="NAME",
    help="manmade, manmade-paper, manmade-deep, local, or local-naive, "
    "-central, -mean, -variance or -combined.",
)
@click.option(
    "--overhead", is_flag=True, help="No direction is up in these images, as in aerial ones."
)
@click.option(
    "--longest-side",
    type=click.IntRange(1),
    metavar="N",
    help="Shrink larger images, now and when labelling.",
)
@click.option(
    "--priors",
    callback=_priors,
    metavar="learned|equal|A,B,..",
    help="Class priors, for presets without a tree.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For samples and starts."
)
@click.option("--note", default="", help="Stored in the model: its data's credit and terms, say.")
@click.option(
    "--cache",
    metavar="FOLDER",
    help="Keep features here for later runs.  [default: MODEL.cache, until done]",
)
@click.option("--overwrite", is_flag=True, help="Replace another model at MODEL.")
@options.intensity_option
@options.selection_options
@options.sample_option
@options.dry_run_option
@options.timeout_option
@options.source_option
@options.store_option
@options.compute_options
def train(source: str, destination: str, compute: options.Compute, **given: Any) -> None:
    """Train a model on SOURCE's images and their masks."""
    from dask_structures.api.corpus import Corpus
    from dask_structures.io.location import Location
    from dask_structures.io.model_files import check_destination, holds_model, write_model
    from dask_structures.io.opening import as_place
    from dask_structures.io.store import FEATURES, Store
    from dask_structures.jobs.fill import RunOptions
    from dask_structures.jobs.train import Training, TrainSettings

    start = time.monotonic()
    names = "preset_name", "overhead", "longest_side", "intensity_range", "priors", "seed", "note"
    settings = TrainSettings(**{name: given[name] for name in names})
    place = Location.of(destination, given["store_options"])
    folder = given["cache"] or place.parent / f"{place.name}.cache"
    cache = Store(Location.of(folder, given["store_options"]), FEATURES)
    # Whether a model that is there already is this very one shows only at the end.
    check_destination(place, overwrite=True)
    if holds_model(place) and not given["overwrite"]:
        click.echo(printable(f"{place} holds a model: another one needs --overwrite to replace it"))
    root, drawn = (as_place(text, given["source_options"]) for text in (source, given["masks"]))
    corpus = Corpus(root, drawn, given["encoding"], given["selection"])
    listed = corpus.list_images()
    masks = corpus.list_masks(listed)
    run_options = RunOptions(sample=given["sample"], image_timeout=given["image_timeout"])
    is_new = not given["cache"] and not cache.exists()
    try:
        with compute.start(len(listed), isolate=cache.was_cut_short()):
            training = Training(listed, masks, corpus.encoding, settings, cache.place, run_options)
            click.echo(printable(f"Classes: {training.encoding.describe()}"))
            if given["dry_run"]:
                return report_plan(training.filling)
            model, summary = training.run()
        write_model(model, place, given["overwrite"])
    except StructuresError:
        if is_new and time.monotonic() - start < _WORTH_RESUMING_SECONDS and cache.exists():
            cache.delete()
        raise
    if not given["cache"]:
        cache.delete()
    took, used = time.monotonic() - start, images(model.provenance["images"])
    click.echo(printable(f"Trained {model.preset} on {used} in {took:.1f} s: {place}"))
    if summary.without_mask:
        click.echo(f"  {images(summary.without_mask)} without a mask left out")
    report_failures(summary)
