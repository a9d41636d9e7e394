"""What the published methods' networks are given: a mesh, a cloud, a depth image or a photo."""
