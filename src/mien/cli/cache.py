"""The `mien cache` commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli.options import Json
from mien.cli.output import show


def clear(
    cache: Annotated[
        Path | None, Option(envvar="MIEN_CACHE", help="The cache's folder. ~/.cache/mien by default.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Delete the templates kept by evaluate, embed and calibrate.

    Example: mien cache clear
    """
    from mien.evaluation import cache as templates

    folder = cache or templates.default_folder()
    size = templates.clear(folder)
    text = f"deleted {size:,} bytes of templates from {folder}" if size else f"{folder} holds no templates"
    show(as_json, {"cache": str(folder), "bytes": size}, text)


COMMANDS: dict[str, Callable[..., None]] = {"clear": clear}
