"""The canonical frame: millimetres, y up, z out of the face, and the mean face's nose tip at 0."""

from mien.arrays import Floats
from mien.face.surface import Surface
from mien.geometry.cells import thin
from mien.geometry.heights import Grid
from mien.geometry.pose import Pose
from mien.geometry.registration import DeformableSurface
from mien.geometry.sampling import box, crop

# From above the brows to below the lips, and from cheek to cheek.
RANGE_GRID = Grid(size=80, pitch_mm=1.75, centre_y_mm=8.0, reach_mm=5.0)
# The face with a margin: chin and forehead, but no ears.
FACE_BOX = box((-80, -90, -95), (80, 90, 25))
# What a face can cover, given a guess that is 25 mm and 30 degrees off.
_GUESS_BOX = box((-105, -115, -115), (105, 115, 50))
_GUESS_VOXEL_MM = 4.0
# Registration looks at nose, brow and cheeks, and a few hundred points pin those down.
_REGISTRATION_BOX = box((-64, -60, -75), (64, 78, 20))
_REGISTRATION_POINTS = 900


def surroundings(surface: Surface, guess: Pose) -> Floats:
    """An even spread of points around a guessed face, in the guess's frame."""
    return thin(surface.points(guess, _GUESS_BOX, 0.8 * _GUESS_VOXEL_MM), _GUESS_VOXEL_MM).points


def align(shape: DeformableSurface, points: Floats, start: Pose) -> tuple[Pose, Floats]:
    """The canonical pose near `start` among `surroundings`, and the fitted shape's range image."""
    central = crop(points, start, _REGISTRATION_BOX)
    step, fitted = shape.register(central[:: len(central) // _REGISTRATION_POINTS + 1])
    return start.then(step), fitted


def face_points(surface: Surface, pose: Pose) -> Floats:
    """The face at `pose` as points in the canonical frame, dense enough for `RANGE_GRID`."""
    return surface.points(pose, FACE_BOX, RANGE_GRID.pitch_mm)
