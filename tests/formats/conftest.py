import numpy as np
import pytest
from scipy.spatial import Delaunay

import mien


@pytest.fixture(scope="session")
def mesh(faces):
    """One face, as points in millimetres and triangles."""
    points = faces["person1"].points.astype(np.float64)
    triangles = Delaunay(points[:, :2]).simplices
    short = np.linalg.norm(points[triangles] - points[np.roll(triangles, 1, axis=1)], axis=2).max(axis=1) < 10
    return points, triangles[short]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, data, **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return mien.read_scan(tmp_path / name, **options)

    return write_and_read
