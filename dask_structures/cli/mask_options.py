"""The options of every command that reads masks."""

from collections.abc import Callable
from typing import Any

import click

from dask_structures.cli.options import bundle
from dask_structures.model.encoding_options import EncodingOptions

_masks_option = click.option(
    "--masks",
    metavar="MASKS",
    help="A folder of mask images or LabelMe files, a COCO file, or a GeoJSON layer.",
)
_encoding_options = bundle(
    "encoding",
    EncodingOptions.parse,
    click.option(
        "--classes",
        metavar="NAMES",
        help="Class names in order of id (natural,man-made), or each with its mask values, colours "
        "or region names (natural=0-4+6,man-made=5 or 'road=#6ec1e4,land=(132,41,246)').",
    ),
    click.option(
        "--ignore", metavar="VALUES", help="Values, colours or region names to leave out."
    ),
    click.option(
        "--outside",
        metavar="CLASS",
        help="The class of whatever lies in no region, or 'ignore'.  [default: background]",
    ),
    click.option(
        "--attribute",
        metavar="NAME",
        help="The property that names a GeoJSON layer's regions.  [default: class]",
    ),
    click.option(
        "--complete-layer",
        is_flag=True,
        help="The GeoJSON layer covers every scene in full, even far from its regions.",
    ),
    click.option(
        "--palette-ids",
        is_flag=True,
        help="Palette indices are class ids, although the masks' palettes differ.",
    ),
)


def mask_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass the command `masks: str | None` and `encoding: EncodingOptions`."""
    return _masks_option(_encoding_options(command))
