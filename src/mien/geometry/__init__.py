"""Numeric kernels on points, triangles and range images. Lengths are millimetres."""
