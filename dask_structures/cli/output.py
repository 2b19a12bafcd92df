"""What commands say: one line for an error, a few for a run, and an exit code."""

import atexit
import gc
import logging
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from dask_structures.errors import StructuresError

if TYPE_CHECKING:
    from dask_structures.jobs.fill import RunSummary

SOME_IMAGES_FAILED = 3
INTERRUPTED = 130


def printable(text: str) -> str:
    """File names may hold line breaks and terminal escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(record.getMessage()), err=True)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        log, notices = logging.getLogger("dask_structures"), _Notices()
        level = log.level
        log.addHandler(notices)
        log.setLevel(logging.INFO)
        # Collections during imports, and at exit, find nothing and take a quarter of a small job.
        gc.disable()
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to go on.", err=True)
            # Python would wait for running tasks, and no store depends on their finishing.
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        except BrokenPipeError:
            raise
        except Exception as error:
            raise _as_message(error) from None
        finally:
            gc.enable()
            log.removeHandler(notices)
            log.setLevel(level)


def _as_message(error: Exception) -> Exception:
    """One line for the user's or the machine's fault. A fault of ours keeps its traceback."""
    from dask_structures.jobs.faults import is_cluster_fault, is_storage_fault

    if isinstance(error, StructuresError):
        return click.ClickException(printable(str(error)))
    if is_cluster_fault(error):
        cause = f"the cluster failed ({type(error).__name__}: {str(error).splitlines()[0]})"
    elif is_storage_fault(error):
        cause = str(error) or type(error).__name__
    else:
        return error
    return click.ClickException(printable(f"{cause}. Once that is mended, run the command again"))


def images(count: int) -> str:
    return f"{count:,} image" + "s" * (count != 1)


def report_run(verb: str, summary: "RunSummary", place: object) -> None:
    """Say what a run did, and end with its own exit code if images failed."""
    lines = [f"{verb} {images(summary.made)} in {summary.seconds:.1f} s: {place}"]
    counts = {
        "done before and unchanged": summary.unchanged,
        "left out of the sample": summary.left,
        "shrunk to the model's scale (results are in the originals' pixels)": summary.shrunk,
        "without a mask": summary.without_mask,
        "gone from the source (prune deletes their results)": summary.vanished,
    }
    lines += [f"  {images(count)} {state}" for state, count in counts.items() if count]
    for line in lines:
        click.echo(printable(line))
    report_failures(summary)


def report_failures(summary: "RunSummary") -> None:
    if not summary.failed:
        return
    lines = [f"{images(summary.failed)} failed:"]
    lines += [f"  {name}: {reason}" for name, reason in summary.first_failures]
    if rest := summary.failed - len(summary.first_failures):
        lines.append(f"  and {rest:,} more")
    for line in lines:
        click.echo(printable(line), err=True)
    raise click.exceptions.Exit(SOME_IMAGES_FAILED)
