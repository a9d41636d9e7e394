"""The ICT-FaceKit morphable head, from its upstream folder or from one .npz file."""

import zipfile
from pathlib import Path

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import MienError
from mien.synthesis.noise import ramp

_NEUTRAL = "generic_neutral_mesh.obj"
# Upstream's vertices are ordered by part. We keep skin, mouth and eye sockets, front teeth and eyeballs.
_SKIN_END, _SOCKETS_END, _VERTEX_COUNT = 11248, 14062, 26719
_TEETH, _EYEBALLS = range(17039, 21451), (range(21451, 22221), range(23021, 23791))
_FRONT_TEETH_Z_MM = 89.0
_NOSE_TIP = 4857


class MorphableHead:
    """A linear model of heads in millimetres: y up, z out of the face, the mean nose tip at 0.

    `mean` is (V, 3), `identity` (K, V, 3) and each of `expressions` (V, 3). The other attributes
    describe the mean head's vertices, for shaping and dressing it.
    """

    def __init__(
        self, mean: Floats, triangles: Ints, identity: Floats, expressions: dict[str, Floats]
    ) -> None:
        self.mean = (mean - mean[_NOSE_TIP]).astype(np.float32)
        self.triangles = triangles.astype(np.int32)
        self.identity = identity.astype(np.float32)
        self.expressions = {name: offsets.astype(np.float32) for name, offsets in expressions.items()}
        self.nose_tip = _NOSE_TIP
        self.x, self.y, self.z = x, y, z = np.ascontiguousarray(self.mean.T)
        self.skin = np.arange(len(mean)) < _SKIN_END
        # Whichever vertices a file leaves out, the teeth come after the sockets, and the eyeballs last.
        eyes_start = len(mean) - sum(map(len, _EYEBALLS))
        self.teeth = np.arange(_SOCKETS_END, eyes_start)
        self.eyeballs = np.split(np.arange(eyes_start, len(mean)), 2) if eyes_start >= _SOCKETS_END else []
        # Away from the head's axis: near the skin's normal, and it moves eyes and teeth with their
        # lids and lips.
        outward = np.stack([x, np.maximum(y - 60, 0) + np.minimum(y + 50, 0) * ramp(z, -75, -45), z + 110], 1)
        self.outward = outward / np.linalg.norm(outward, axis=1, keepdims=True)
        self.around_mm = np.arctan2(x, z + 110) * 90
        # Nose, brow and upper cheeks define a person's canonical pose.
        self.anchors = np.flatnonzero(self.skin & (abs(x) < 55) & (y > -20) & (y < 70) & (z > -60))[::4]

    def near(self, centre: tuple[float, float, float], radii: tuple[float, float, float]) -> Floats:
        """(V,) Gaussian weights about `centre` and its mirror image."""
        places = (abs(self.x), self.y, self.z)
        weights: Floats = np.exp(
            -sum(((p - c) / r) ** 2 for p, c, r in zip(places, centre, radii, strict=True))
        )
        return weights


def is_morphable(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or (path / _NEUTRAL).is_file() or (path / "FaceXModel").is_dir()


def load_morphable(path: Path) -> MorphableHead:
    """Read a clone of ICT-FaceKit, its FaceXModel folder, or an .npz file of the same arrays."""
    if not path.exists() or not is_morphable(path):
        raise MienError(
            f"{path} is not the ICT-FaceKit model; clone https://github.com/ICT-VGL/ICT-FaceKit and give "
            "its FaceXModel folder"
        )
    if path.is_dir():
        return _from_upstream(path if (path / _NEUTRAL).is_file() else path / "FaceXModel")
    try:
        with np.load(path) as arrays:
            expressions = dict(zip(arrays["expression_names"].tolist(), arrays["expression"], strict=True))
            return MorphableHead(arrays["mean"], arrays["triangles"], arrays["identity"], expressions)
    except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
        raise MienError(f"{path} is not the ICT-FaceKit model: {error}") from error


def _from_upstream(folder: Path) -> MorphableHead:
    """Upstream has one OBJ per whole shape, in centimetres."""
    from mien.formats import read_scan

    neutral = read_scan(folder / _NEUTRAL)
    if len(neutral.points) != _VERTEX_COUNT or neutral.triangles is None:
        raise MienError(f"{folder / _NEUTRAL} does not have ICT-FaceKit's {_VERTEX_COUNT:,} vertices")
    keep = np.arange(_VERTEX_COUNT) < _SOCKETS_END
    keep[_TEETH] = neutral.points[_TEETH, 2] * 10 > _FRONT_TEETH_Z_MM
    for eyeball in _EYEBALLS:
        keep[eyeball] = True
    shapes: dict[str, Floats] = {}
    for file in sorted(set(folder.glob("*.obj")) - {folder / _NEUTRAL}):
        points = read_scan(file).points
        if len(points) != _VERTEX_COUNT:
            raise MienError(f"{file} does not have the neutral mesh's vertices")
        shapes[file.stem] = (points - neutral.points)[keep] * 10
    identity = [shapes.pop(name) for name in list(shapes) if name.startswith("identity")]
    if not identity:
        raise MienError(f"{folder} has no identity*.obj files")
    triangles = (np.cumsum(keep) - 1)[neutral.triangles[keep[neutral.triangles].all(axis=1)]]
    return MorphableHead(neutral.points[keep] * 10, triangles, np.stack(identity), shapes)
