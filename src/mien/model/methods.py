"""The registry of methods: those that come with mien, and those that installed packages add."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, NamedTuple

from mien.errors import MienError

ENTRY_POINTS = "mien.methods"


class Method(NamedTuple):
    """A way to recognise faces. Each field names a class as "module:Class", which is imported only on use,
    so that using a model never loads torch.

    Attributes:
        input: The `Input` that draws the network's tensors from a specimen.
        recipe: The `Recipe` that holds the settings of training, and trains.
    """

    input: str
    recipe: str


_INPUTS, _PUBLISHED = "mien.model.inputs", "mien.training.published"
_BUILT_IN = {
    "range-net": Method(f"{_INPUTS}.ranges:RangeInput", "mien.training.range_net.recipe:RangeNetRecipe"),
    "mesh-gcn": Method(f"{_INPUTS}.mesh:MeshInput", f"{_PUBLISHED}.mesh_gcn:MeshGcnRecipe"),
    "pointnet": Method(f"{_INPUTS}.points:CloudInput", f"{_PUBLISHED}.pointnet:PointNetRecipe"),
    "resnet-depth": Method(f"{_INPUTS}.pictures:DepthInput", f"{_PUBLISHED}.resnet:DepthRecipe"),
    "resnet-photo": Method(f"{_INPUTS}.pictures:PhotoInput", f"{_PUBLISHED}.resnet:PhotoRecipe"),
}


def input_of(name: str) -> Any:
    """The named method's subclass of `Input`."""
    return resolve_name(_method(name).input)


def recipe_of(name: str) -> Any:
    """The named method's subclass of `Recipe`."""
    return resolve_name(_method(name).recipe)


def _method(name: str) -> Method:
    """A model file only names its method. Code is loaded from installed packages and from nowhere else."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    added = entry_points(group=ENTRY_POINTS)
    if name not in added.names:
        raise MienError(
            f"unknown recipe {name!r}; the recipes are: {', '.join([*_BUILT_IN, *sorted(added.names)])}. For "
            "another, install the package that adds it, or upgrade mien"
        )
    return added[name].load()
