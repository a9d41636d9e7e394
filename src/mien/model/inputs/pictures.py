"""A depth image or a photo, for an image network. Both come as 8-bit (rows, columns, 3) squares."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import Field

from mien.arrays import Floats, Ints
from mien.errors import NoFaceError, Refusal, ScanError, missing_extra
from mien.face.face import Face
from mien.face.frame import FACE_BOX
from mien.formats.photos import placed
from mien.geometry.heights import Grid
from mien.geometry.projection import Plane
from mien.model.inputs.base import Input, Tensors, raw_points, scan_of
from mien.model.inputs.points import Despiked
from mien.model.inputs.relief import RELIEF_MM
from mien.model.specimens import Needs, Specimen, photo_of
from mien.scan import Photo

if TYPE_CHECKING:
    from mien.model.inputs.haar import Box

# An aligned photo shows about what a cascade's box does: from the forehead to the chin.
_PORTRAIT = Plane(left=-76.0, top=84.0, width=152.0, size=1)
_HOLE_PX = 2.5  # Gaps between projected points are closed from this far.
_LAYER_PX = 8  # A pit one pixel wide and this many deep is another layer.
_DEPTH_PER_WIDTH = 0.6  # A raw depth image turns black this far behind its nearest point.
_SHADES_PER_MM = 8.0  # Of a restored relief.
STEM_STRIDE = 4  # A ResNet's first convolution and its max pool each halve the picture.


class PictureInput(Input):
    """By default a raw picture is 224 `pixels` wide, as published. An aligned one is only
    `aligned_pixels` wide: the network ends by averaging over the picture, and on a small one it still
    knows where each feature was."""

    pixels: int | None = Field(default=None, ge=32, le=1024)
    aligned_pixels: ClassVar[int]

    @property
    def side(self) -> int:
        return self.pixels or (self.aligned_pixels if self.source == "aligned" else 224)

    def tensors(self, extracted: Any) -> Tensors:
        return (extracted[None].astype(np.float32),)

    def _square(self, image: Ints, box: "Box | None" = None) -> Ints:
        picture = Image.fromarray(image)
        if box is not None:
            picture = picture.crop(
                (box.left, box.top, box.left + max(box.side, 2), box.top + max(box.side, 2))
            )
        return np.asarray(picture.resize((self.side, self.side), Image.Resampling.BICUBIC).convert("RGB"))


class DepthInput(PictureInput, Despiked):
    aligned_pixels: ClassVar[int] = 48

    @property
    def side(self) -> int:
        """At 32 pixels, the network ends in a single cell, and so averages nothing away."""
        return 32 if self.relief == "restored" else super().side

    def from_relief(self, relief_mm: Floats, grid: Grid) -> Ints | Floats:
        """A restored relief stays in millimetres, as (rows, columns), until `tensors` colours it."""
        if self.relief == "detail":
            return self._square(_bytes(0.5 + 0.5 * relief_mm / RELIEF_MM))
        return np.asarray(Image.fromarray(relief_mm).resize((self.side, self.side), Image.Resampling.BICUBIC))

    def tensors(self, extracted: Any) -> Tensors:
        """A restored relief is red and green. Blue marks the pixels that a ResNet's max pool is to keep."""
        if extracted.ndim == 3:
            return super().tensors(extracted)
        shades, marks = 127.5 + _SHADES_PER_MM * extracted, np.zeros_like(extracted)
        marks[::STEM_STRIDE, ::STEM_STRIDE] = 255
        return super().tensors(np.stack([shades, shades, marks], axis=-1))

    def from_scan(self, specimen: Specimen) -> Ints:
        from mien.model.inputs.haar import face_boxes

        points = self.despiked(specimen)
        plane = Plane.around(points)
        shown, pitch_mm = _shown(plane, points), plane.width / plane.size
        depth = np.where(shown >= 0, points[shown, 2], points[:, 2].min())
        # The cascades were trained on photos, so they are shown the surface lit from the front and above.
        down, across = np.gradient(depth, pitch_mm) if plane.size > 1 else (depth * 0, depth * 0)
        lit = (1 + 0.4 * down) / np.sqrt(1.16 * (1 + down**2 + across**2))
        for box in face_boxes(_bytes(lit * (shown >= 0)))[:1]:
            left, top, side = (round(value) for value in box)
            inside = depth[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
            depth = inside if inside.size else depth
        return self._square(_bytes(1 + (depth - depth.max()) / (_DEPTH_PER_WIDTH * pitch_mm * len(depth))))


class PhotoInput(PictureInput):
    """An aligned plain photo is cut to the cascade's box, widened by the factor `margin`."""

    margin: float = Field(default=1.0, ge=1, le=2)
    aligned_pixels: ClassVar[int] = 96

    @property
    def needs(self) -> Needs:
        return Needs.PORTRAIT if self.source == "aligned" else Needs.PHOTO

    def extract(self, specimen: Specimen) -> Ints:
        """Where a 3D face was found, the picture is of that face, and not of a print beside it."""
        photo = specimen if isinstance(specimen, Photo) else photo_of(scan_of(specimen))
        if isinstance(specimen, Face):
            if photo.colours is None:
                raise ScanError(
                    "the scan's photo is not registered to its points, so it may show someone else"
                )
            if self.source == "aligned":
                return self._square(_portrait(specimen, photo.colours))
        if photo.image is None or (isinstance(specimen, Face) and photo.places is None):
            assert photo.colours is not None
            points = raw_points(scan_of(specimen))
            plane = Plane.around(points)
            photo = placed(_painted(plane, points, photo.colours), plane.places(points))
        assert photo.image is not None
        box = self._box(specimen, photo.image, photo.places)
        if box is None or self.source == "raw" or self.margin == 1 or isinstance(specimen, Face):
            return self._square(photo.image, box)
        return self._square(_widened(photo.image, box, self.margin))

    def _box(self, specimen: Specimen, image: Ints, places: Floats | None) -> "Box | None":
        from mien.model.inputs.haar import Box, face_boxes

        boxes = face_boxes(np.asarray(Image.fromarray(image).convert("L")))
        if isinstance(specimen, Face):
            assert places is not None
            own = places[_on_face(specimen)[1]] * image.shape[1::-1]
            (x, y), side = np.median(own, axis=0), float(np.ptp(np.quantile(own[:, 1], [0.05, 0.95])))
            return next((box for box in boxes if box.holds(x, y)), Box(x - side / 2, y - side / 2, side))
        if not boxes and self.source == "aligned":
            raise NoFaceError(Refusal.NO_FACE, "the photo shows no face from the front")
        return boxes[0] if boxes else None


def _widened(image: Ints, box: "Box", margin: float) -> Ints:
    """The box with the hair and the outline of the head. Beyond the photo, its edge is repeated."""
    more = box.side * (margin - 1)
    rows, columns = (
        (start + np.arange(box.side + more)).astype(int).clip(0, length - 1)
        for start, length in zip((box.top - 0.65 * more, box.left - more / 2), image.shape, strict=False)
    )
    return image[rows[:, None], columns]


def _on_face(face: Face) -> tuple[Floats, Ints]:
    """The scan's points that lie on the face, in its frame, and their indices."""
    points = face.canonical(scan_of(face).points)
    inside = (abs(_PORTRAIT.places(points) - 0.5) < 0.5).all(axis=1)
    own = np.flatnonzero(inside & (points[:, 2] > FACE_BOX[0, 2]) & (points[:, 2] < FACE_BOX[1, 2]))
    return points[own], own


def _portrait(face: Face, colours: Ints) -> Ints:
    points, own = _on_face(face)
    return _painted(_PORTRAIT.fitted(points), points, colours[own])


def _painted(plane: Plane, points: Floats, colours: Ints) -> Ints:
    shown = _shown(plane, points)
    return np.where(shown[..., None] >= 0, colours[shown], np.uint8(128))


def _shown(plane: Plane, points: Floats) -> Ints:
    """The point that each pixel shows, or -1."""
    with missing_extra("methods"):
        from scipy.ndimage import distance_transform_edt, grey_closing

    nearest = plane.nearest(points)
    # Where a layer behind shows through a gap in the nearest, the gap is filled like any other.
    depth = np.where(nearest >= 0, points[nearest, 2], points[:, 2].min())
    nearest[grey_closing(depth, 3) - depth > _LAYER_PX * plane.width / plane.size] = -1
    distances, (rows, columns) = distance_transform_edt(nearest < 0, return_indices=True)
    return np.where(distances < _HOLE_PX, nearest[rows, columns], -1)


def _bytes(shares: Floats) -> Ints:
    return (255 * shares.clip(0, 1)).round().astype(np.uint8)
