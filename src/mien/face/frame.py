"""The canonical frame: millimetres, y up, z out of the face, and the mean face's nose tip at 0."""

from mien.arrays import Floats
from mien.coordinates import even_sample
from mien.face.surface import Surface
from mien.geometry.cells import thin
from mien.geometry.cropping import box, crop
from mien.geometry.pose import Pose
from mien.geometry.registration import DeformableSurface, Registration

# The face with a margin: chin and forehead, but no ears.
FACE_BOX = box((-80, -90, -95), (80, 90, 25))
# What a face can cover, given a guess that is 25 mm and 30 degrees off.
_GUESS_BOX = box((-105, -115, -115), (105, 115, 50))
_GUESS_VOXEL_MM, _GUESS_POINTS = 4.0, 10_000  # So many points fill nearly all the voxels of a face.
# Registration looks at nose, brow and cheeks, and about a thousand points pin those down.
_REGISTRATION_BOX = box((-64, -60, -75), (64, 78, 20))
_REGISTRATION_POINTS = 1400


def surroundings(surface: Surface, guess: Pose) -> Floats:
    """An even spread of points around a guessed face, in the guess's frame."""
    points = surface.points(guess, _GUESS_BOX, 0.8 * _GUESS_VOXEL_MM, thinned=True)
    # A mesh's triangles are filled evenly already, and its vertices may crowd in one place.
    sample = points if surface.scan.triangles is not None else even_sample(points, _GUESS_POINTS)
    return thin(sample, _GUESS_VOXEL_MM).points


def align(shape: DeformableSurface, points: Floats, start: Pose, size: float = 1.0) -> Registration:
    """Register a face that lies near `start` among its `surroundings`, and has about this `size`."""
    central = crop(points, start.scaled(1 / size), _REGISTRATION_BOX, 1 / size)
    step, growth, fitted = shape.register(central[:: len(central) // _REGISTRATION_POINTS + 1])
    return Registration(start.then(step.scaled(size)), size * growth, fitted)


def face_points(surface: Surface, pose: Pose, size: float, spacing_mm: float) -> Floats:
    """The face at `pose`, divided by `size`, as points in the canonical frame about `spacing_mm` apart."""
    return surface.shrunk(size).points(pose.scaled(1 / size), FACE_BOX, spacing_mm)
