"""What the inputs share: being drawn either from the aligned face or from the scan as it is."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from mien.arrays import Floats
from mien.errors import ModelError, NoFaceError, Refusal
from mien.face.face import Face
from mien.face.units import likeliest_scale
from mien.model.encoder import Specimen
from mien.scan import Scan
from mien.settings import Settings

Tensors = tuple[NDArray[Any], ...]
_FEWEST_POINTS = 64


class Input(Settings):
    """`aligned` is drawn from the face. `raw` is as published: no finding, cropping or aligning.

    A model file keeps these settings, and its network depends on every detail of how they are applied.
    """

    source: Literal["aligned", "raw"] = "aligned"
    photographic: ClassVar[bool] = False

    def needs_face(self, scan: Scan) -> bool:
        return self.source == "aligned"

    @abstractmethod
    def extract(self, specimen: Specimen) -> Any:
        """The costly part, which training does once for each scan."""

    @abstractmethod
    def tensors(self, extracted: Any) -> Tensors:
        """The network's inputs, as a batch of one."""


def scan_of(specimen: Specimen) -> Scan:
    scan = specimen.scan if isinstance(specimen, Face) else specimen
    if not isinstance(scan, Scan):
        raise ModelError("this model needs the scan itself; give it that, or a face that it located")
    return scan


def raw_points(scan: Scan) -> Floats:
    """The points in millimetres. A camera's are turned to face +z with y up, as the databases do."""
    if len(scan.points) < _FEWEST_POINTS:
        raise NoFaceError(Refusal.COARSE, f"{len(scan.points)} points are too few to show a shape")
    behind = scan.viewpoint is not None and scan.viewpoint[2] < scan.points[:, 2].mean()
    scale = likeliest_scale(scan)
    return scan.points * np.array([scale, -scale, -scale] if behind else [scale] * 3, np.float32)
