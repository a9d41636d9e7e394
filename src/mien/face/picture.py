"""Pictures of scans and faces."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mien.arrays import Floats, Mask
from mien.face.face import Face
from mien.face.landmarks import landmarks
from mien.face.surface import Surface
from mien.geometry.heights import Grid
from mien.geometry.pose import Pose, axes_from
from mien.scan import Scan

_PAPER, _CLAY, _MARKED, _INK = (246, 247, 249), (226, 214, 200), (96, 200, 170), (28, 36, 48)
_DOT = (200, 40, 60)
_LIGHT = np.array([-0.35, 0.4, 0.85])
OVERVIEW_MM = 330.0
_OVERVIEW_GRID = Grid(size=150, pitch_mm=2.6, centre_y_mm=0.0, reach_mm=13.0)
_FACE_GRID = Grid(size=110, pitch_mm=1.6, centre_y_mm=0.0, reach_mm=5.0)
TILE_PX = 300
_CAPTION_PX, _GAP_PX = 46, 10


class Tile(NamedTuple):
    picture: Image.Image
    caption: str


def face_picture(face: Face, size_px: int = TILE_PX) -> Image.Image:
    """The aligned face from the front."""
    return shaded(_FACE_GRID.render(face.points), _FACE_GRID.pitch_mm, np.array(_CLAY), size_px)


def landmarks_picture(face: Face) -> Image.Image:
    """The aligned face, with a dot on each landmark, or a ring where it was not seen."""
    grid, found = (
        replace(_FACE_GRID, pitch_mm=1.8, centre_y_mm=-14.0),
        landmarks(face),
    )  # Down to a dropped jaw.
    picture = shaded(grid.render(face.points), grid.pitch_mm, np.array(_CLAY), TILE_PX)
    draw, px_per_mm = ImageDraw.Draw(picture), TILE_PX / (grid.size * grid.pitch_mm)
    for name, point in found.points.items():
        x, y, _ = face.canonical(point - face.origin)
        centre = (px_per_mm * (x - grid.left_mm), px_per_mm * (grid.top_mm - y))
        draw.circle(centre, 3, None if name in found.unseen else _DOT, _DOT)
    return picture


def overview(scan: Scan, face: Face | None) -> tuple[Floats, Mask]:
    """The scan as (N, 3) points that face the viewer and fit a bust's 330 mm, and which are on the face.

    It is seen from its sensor, or else facing its face, or else down its z axis unless that is edge on.
    At one size, every scan suits the range image's tolerances.
    """
    points = scan.sample()
    if face is not None:  # Leave out the room.
        near = np.linalg.norm(points + scan.origin - face.nose_tip, axis=1) * face.mm_per_unit < 450
        points = points[near] if near.sum() > 3 else points
    centre = np.median(points, axis=0)
    if scan.viewpoint is not None:
        axes = axes_from(np.array([0, -1.0, 0]), scan.viewpoint - centre)
    elif face is not None:
        axes = face.pose.axes
    else:
        core = points[np.argsort(abs(points - centre).max(axis=1))[: len(points) * 9 // 10 + 1]] - centre
        spreads, columns = np.linalg.eigh(np.cov(core.T, bias=True))
        directions = columns.T
        bulge = (core - core.mean(axis=0)) @ directions[0] @ np.square(core).sum(axis=1)
        edge_on = spreads[0] < 0.15 * core[:, 2].var()
        axes = axes_from(directions[2], directions[0] * (-1 if bulge > 0 else 1)) if edge_on else np.eye(3)
    low, high = np.quantile((points - centre) @ axes.T, [0.01, 0.99], axis=0)
    scale = OVERVIEW_MM / (max((high - low)[:2]) or 1.0)
    view = Pose(axes, (centre + (low + high) / 2 @ axes) * scale)
    reach = np.array([0.6, 0.6, 3], np.float32) * OVERVIEW_MM
    seen = Surface(scan, scale).points(view, np.array([-reach, reach]), _OVERVIEW_GRID.pitch_mm)
    return seen, _on_face(seen, view, scale, face)


def _on_face(points: Floats, view: Pose, scale: float, face: Face | None) -> Mask:
    if face is None:
        return np.zeros(len(points), bool)
    x, y, z = face.canonical(view.to_world(points) / scale).T
    on_face: Mask = (np.hypot(x, 0.85 * (y - face.grid.centre_y_mm)) < 66) & (z > -80) & (z < 25)
    return on_face


def scan_picture(scan: Scan, face: Face | None, marked: bool = False) -> Image.Image:
    points, on_face = overview(scan, face)
    heights = _OVERVIEW_GRID.render(points)
    tinted = abs(_OVERVIEW_GRID.render(points[on_face & marked]) - heights) < 5
    return shaded(heights, _OVERVIEW_GRID.pitch_mm, np.where(tinted[..., None], _MARKED, _CLAY), TILE_PX)


def shaded(heights: Floats, pitch_mm: float, colours: np.ndarray, size_px: int) -> Image.Image:
    down, across = (np.nan_to_num(slope) for slope in np.gradient(heights, pitch_mm))
    light = (_LIGHT[2] - _LIGHT[0] * across + _LIGHT[1] * down) / np.sqrt(1 + across**2 + down**2)
    pixels = np.where(
        np.isfinite(heights)[..., None], colours * (0.2 + 0.8 * light.clip(0, 1))[..., None], _PAPER
    )
    return Image.fromarray(pixels.astype(np.uint8)).resize((size_px, size_px), Image.Resampling.BICUBIC)


def inspection_tiles(name: str, scan: Scan, face: Face | None, refusal: str | None) -> list[Tile]:
    """The scan, and if it has a face, where that is and how it looks aligned."""
    tiles = [Tile(scan_picture(scan, face), f"{name}\n{f'refused: {refusal}' if refusal else 'usable'}")]
    if face is not None:
        tiles.append(Tile(scan_picture(scan, face, marked=True), f"the face\nunits: {face.units}"))
        tiles.append(
            Tile(landmarks_picture(face), f"aligned, with landmarks\nquality {face.quality.overall:.2f}")
        )
    return tiles


def contact_sheet(rows: Sequence[Sequence[Tile]]) -> Image.Image:
    width, height = TILE_PX + _GAP_PX, TILE_PX + _CAPTION_PX + _GAP_PX
    sheet = Image.new("RGB", (_GAP_PX + width * max(map(len, rows)), _GAP_PX + height * len(rows)), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for row, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            x, y = _GAP_PX + column * width, _GAP_PX + row * height
            sheet.paste(tile.picture, (x, y))
            draw.multiline_text(
                (x, y + TILE_PX + 4), "\n".join(line[-38:] for line in tile.caption.splitlines()), _INK, font
            )
    return sheet


def png_bytes(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def data_url(data: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
