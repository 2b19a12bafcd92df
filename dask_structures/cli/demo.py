import click

from dask_structures.cli import options


@click.command()
@click.argument("folder", metavar="[DIR]", default="demo")
@options.compute_options
def demo(folder: str, compute: options.Compute) -> None:
    """Try everything on rendered towns, with no download."""
    from dask_structures.api.demo import run_demo

    with compute.start():
        run_demo(folder, click.echo)
