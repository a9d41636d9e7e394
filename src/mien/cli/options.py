"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from mien.gallery.gallery import Gallery

Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
ModelPath = Annotated[
    Path | None,
    Option(
        "--model",
        envvar="MIEN_MODEL",
        help="A .mien file, or a packaged model: default, mesh-gcn or pointnet.",
    ),
]
Fmr = Annotated[float, Option(help="The share of strangers that may match.")]
Fpir = Annotated[
    float | None, Option(help="The share of strangers that may get a name. At most 0.001 by default.")
]
Liveness = Annotated[bool, Option(help="Let in only a face that moves as skin does.")]
Topic = Annotated[str | None, Option(help="The depth topic of a ROS recording that has several.")]
Burst = Annotated[
    bool, Option("--burst", help="The scans are frames of one person, and are decided on together.")
]
AllowDuplicate = Annotated[
    bool, Option("--allow-duplicate", help="Accept a face that is enrolled under another name.")
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Split = Annotated[
    str,
    Option(
        help="A part of the dataset: all, train or test (by person), spring2003-leaks or within-person-leaks."
    ),
]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="One setting, such as encoder.steps=500.")
]
Location = Annotated[
    str, Option("--gallery", envvar="MIEN_GALLERY", help="The gallery's file, or a postgresql:// URL.")
]
KeyFile = Annotated[Path | None, Option(envvar="MIEN_KEY_FILE", help="The key of an encrypted gallery.")]
Opener = Callable[..., "Gallery"]


def _bundle(name: str, build: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator: the command's parameter `name` becomes the options of `build`, and gets its result."""
    added = inspect.signature(build).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def bundled(**given: Any) -> None:
            built = build(**{option: given.pop(option) for option in added})
            command(**given, **{name: built})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *added.values())]
        bundled.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        bundled.__annotations__ = {p.name: p.annotation for p in parameters}
        return bundled

    return decorate


def _reading(
    units: Annotated[str | None, Option(help="mm, cm, m or in. By default they are inferred.")] = None,
    scale: Annotated[float | None, Option(help="Millimetres per unit, for any other unit.")] = None,
    intrinsics: Annotated[Path | None, Option(help="A depth image's camera, as JSON or YAML.")] = None,
    depth_scale: Annotated[float | None, Option(help="A depth image's counts per metre.")] = None,
    pixel_mm: Annotated[
        float | None, Option(help="Read images as orthographic, with pixels this wide.")
    ] = None,
    mirrored: Annotated[
        bool, Option("--mirrored", help="Undo a left-to-right flip, as Kinect v2 makes.")
    ] = False,
    depth_kind: Annotated[
        str, Option(help="What a pixel holds: z (along the axis), ray (along its ray) or disparity.")
    ] = "z",
    baseline_mm: Annotated[
        float | None, Option(help="The stereo baseline, for disparity in pixels and not in 1/metres.")
    ] = None,
) -> Any:
    from mien.formats import read_options

    return read_options(units, scale, intrinsics, depth_scale, pixel_mm, mirrored, depth_kind, baseline_mm)


def _opener(location: Location, model: ModelPath = None, key_file: KeyFile = None) -> Opener:
    from mien.gallery.gallery import Gallery

    return functools.partial(Gallery, location=location, model=model, key_file=key_file, create=False)


def _cache(
    cache: Annotated[
        Path | None,
        Option(envvar="MIEN_CACHE", help="Where templates are kept between runs. ~/.cache/mien by default."),
    ] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Keep no templates.")] = False,
) -> Path | None:
    from mien.evaluation.cache import default_folder

    return None if no_cache else cache or default_folder()


caches_templates = _bundle("kept", _cache)
reads_scans = _bundle("reading", _reading)
uses_gallery = _bundle("open_gallery", _opener)
