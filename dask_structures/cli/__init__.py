"""The `dask-structures` command, which also answers as `dask structures`.

Every `dask worker` imports this, so commands import what they need only when they run.
"""

import click

from dask_structures import __version__
from dask_structures.cli.demo import demo
from dask_structures.cli.evaluate import evaluate
from dask_structures.cli.export import export
from dask_structures.cli.ingest import ingest
from dask_structures.cli.label import label
from dask_structures.cli.output import Commands
from dask_structures.cli.prune import prune
from dask_structures.cli.registry import registry
from dask_structures.cli.report import report
from dask_structures.cli.retrain import retrain
from dask_structures.cli.review import review
from dask_structures.cli.train import train


@click.group("structures", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Label structure in whole image corpora."""


for command in (
    demo,
    ingest,
    train,
    label,
    evaluate,
    export,
    report,
    review,
    retrain,
    registry,
    prune,
):
    main.add_command(command)
