"""The command line: parse, call, print. Commands import what they need when they run."""

import atexit
import gc
import os
import sys
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mien.cli import (
    audit,
    cache,
    demo,
    door,
    gallery,
    people,
    records,
    research,
    scans,
    serve,
    study,
    training,
)
from mien.cli.output import INTERNAL_FAILURE, complain, status_of
from mien.cli.precompiling import start_helper
from mien.errors import MienError
from mien.progress import ON_FIRST_COMPILATION


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Turns every failure into a message and a status that cannot be taken for a verdict."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(141) from None
        except (MienError, OSError) as error:
            complain(error)
            raise typer.Exit(status_of(error)) from None
        except Exception as error:
            if hasattr(error, "exit_code"):  # Typer's own: a bad call, or a status that a command chose.
                raise
            traceback.print_exc()
            complain("this is a fault in mien, not a verdict on the scan")
            raise typer.Exit(INTERNAL_FAILURE) from None


def _group(summary: str, **settings: Any) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None, **settings
    )


app = _group(
    "Recognise consenting people from 3D scans of their faces. Start with: mien demo",
    cls=_Commands,
    epilog="Exit status: 0 done or matched, 1 no match, 2 bad call or unreadable input, 3 no usable face.",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mien {version('mien')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    pass


for command in (
    demo.demo,
    scans.inspect,
    scans.compare,
    audit.audit,
    people.enroll,
    people.verify,
    people.identify,
    door.door,
    serve.serve,
    research.evaluate,
    research.embed,
    training.calibrate,
    training.train,
    training.fuse,
    research.synth,
    research.augment,
):
    app.command()(command)

for name, summary, members in (
    ("gallery", "List, mend, remove and back up enrolled people.", gallery.COMMANDS | records.COMMANDS),
    ("cache", "Look after the templates that evaluations keep between runs.", cache.COMMANDS),
    ("study", "Run a whole experiment, and write its tables.", study.COMMANDS),
):
    app.add_typer(group := _group(summary), name=name)
    for member, action in members.items():
        group.command(member)(action)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # A name that the terminal cannot show must not lose a result.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing makes many objects and no garbage, and searching them all costs a tenth of a command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    ON_FIRST_COMPILATION.append(start_helper)
    app(prog_name="mien")
