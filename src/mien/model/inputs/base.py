"""What the inputs share: being drawn either from the aligned face or from the scan as it is."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from mien.arrays import Floats
from mien.errors import ModelError, NoFaceError, Refusal
from mien.face.face import Face
from mien.face.units import likeliest_scale
from mien.model.specimens import Needs, Specimen
from mien.scan import Scan
from mien.settings import Settings

Tensors = tuple[NDArray[Any], ...]
_FEWEST_POINTS = 64


class Input(Settings):
    """`aligned` is drawn from the face. `raw` is as published: no finding, cropping or aligning.

    A model file keeps these settings, and its network depends on every detail of how they are applied.
    """

    source: Literal["aligned", "raw"] = "aligned"
    # Whether the network's last output is the log odds of the template's quality. If not, all of its
    # outputs are the vector, and the quality is 1.
    rates_quality: ClassVar[bool] = False
    heavy: ClassVar[bool] = True  # Whether the network is slow enough to be worth sharing among cores.

    @property
    def needs(self) -> Needs:
        """What `extract` is to be given."""
        return Needs.FACE if self.source == "aligned" else Needs.SCAN

    @abstractmethod
    def extract(self, specimen: Specimen) -> Any:
        """Do the costly part of drawing the input. Training does this once for each scan."""

    @abstractmethod
    def tensors(self, extracted: Any) -> Tensors:
        """Turn what was extracted into the network's inputs, as a batch of one."""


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
