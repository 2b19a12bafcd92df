from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.output import report_run
from dask_structures.cli.plans import report_plan


def _scale(ctx: click.Context, option: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text == "native":
        return text
    if not text.isdecimal() or not int(text):
        raise click.BadParameter("write native, or a longest side such as 768")
    return int(text)


@click.command()
@click.argument("source")
@click.argument("store", metavar="LABELS.zarr")
@click.option(
    "--model",
    default="manmade",
    show_default=True,
    metavar="NAME_OR_PATH",
    help="manmade, manmade-paper, local, a trained model, or a registry.",
)
@click.option(
    "--scale",
    callback=_scale,
    metavar="native|N",
    help="Label as is, or at a longest side of N.  [default: the model's]",
)
@click.option(
    "--prior/--no-prior", default=True, help="Use the model's quad-tree, or its evidence alone."
)
@click.option(
    "--probabilities/--no-probabilities",
    default=None,
    help="Store them.  [default: for blocks, not for pixels]",
)
@click.option("--relabel", is_flag=True, help="Supersede the results of another model.")
@options.intensity_option
@options.selection_options
@options.sample_option
@options.dry_run_option
@options.moved_option
@options.timeout_option
@options.source_option
@options.store_option
@options.compute_options
def label(source: str, store: str, compute: options.Compute, **given: Any) -> None:
    """Label SOURCE's new, changed and failed images.

    SOURCE is a folder, a glob, an image, a text file of paths, a URL or an ingested corpus.
    """
    from dask_structures.io.location import Location
    from dask_structures.io.model_lookup import adjusted, find_model
    from dask_structures.io.opening import open_source
    from dask_structures.jobs.fill import RunOptions
    from dask_structures.jobs.label import plan_labelling

    images = open_source(Location.of(source, given["source_options"]), given["selection"])
    model = find_model(given["model"], given["store_options"])
    plan = plan_labelling(
        images,
        Location.of(store, given["store_options"]),
        adjusted(model, given["scale"], given["intensity_range"], given["prior"]),
        RunOptions(given["relabel"], given["moved"], given["sample"], given["image_timeout"]),
        given["probabilities"],
    )
    if given["dry_run"]:
        return report_plan(plan)
    with compute.start(len(plan.todo), plan.may_crash):
        summary = plan.run("label")
    report_run("Labelled", summary, plan.store.place)
