"""Sharing a command's first compilation with a second process: python -m mien.cli.precompiling

Numba compiles one kernel at a time. So while the command compiles what finds a face, a helper compiles what
follows, and the command then finds that in the cache. Only the command line does this, because a program
that uses mien would not expect it to start a process.
"""

import atexit
import sys


def start_helper() -> None:
    import subprocess

    from mien.parallel import cores

    if cores() > 1:
        quiet = subprocess.DEVNULL
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet
        )
        atexit.register(helper.wait)
        atexit.register(helper.terminate)


if __name__ == "__main__":
    import numpy as np

    from mien.geometry.heights import Grid
    from mien.geometry.registration import DeformableSurface

    grid, points, flat = Grid(8, 1.0, 0.0, 1.0), np.zeros((2, 3), np.float32), np.ones((8, 8), np.float32)
    DeformableSurface(grid, flat[..., None].copy(), flat, True).register(points)
    grid.render(points)

    from mien.model.encoder import Stack
    from mien.model.model import load_model

    two = Stack(np.eye(2, dtype=np.float32), *np.ones((2, 2), np.float32))
    load_model().site_scores(two, two, two)
