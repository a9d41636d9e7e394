"""The published mesh pipeline, as the yardstick for speed (Wardeberg, NTNU, 2021, chapter 4).

It samples 2,048 points, triangulates them with SciPy, runs the network in PyTorch Geometric and
scores a gallery. It finds no face and aligns nothing. Its weights do not affect its time.
"""

from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import Delaunay
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import BatchNorm, GCNConv, global_max_pool
from torch_geometric.transforms import FaceToEdge

VERTICES = 2048
WIDTHS = (3, 16, 32, 64, 94, 256)


class MeshGcn(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolutions = nn.ModuleList(GCNConv(a, b) for a, b in pairwise(WIDTHS))
        self.norms = nn.ModuleList(BatchNorm(width) for width in WIDTHS[1:])
        self.per_vertex = nn.Sequential(nn.Linear(256, 128), nn.ReLU())
        self.head = nn.Sequential(
            nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 128)
        )

    def forward(self, features, edges):
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            features = norm(convolution(features, edges)).relu()
        return nn.functional.normalize(self.head(global_max_pool(self.per_vertex(features), None)))


class Baseline:
    def __init__(self, people=466):
        self.network, self.rng = MeshGcn().eval(), np.random.default_rng(0)
        self.gallery = nn.functional.normalize(torch.randn(people, 128))

    @torch.inference_mode()
    def identify(self, points):
        sample = points[self.rng.choice(len(points), VERTICES, replace=False)]
        triangles = torch.from_numpy(Delaunay(sample[:, :2]).simplices.T).long()
        mesh = FaceToEdge()(Data(pos=torch.from_numpy(sample - sample.mean(axis=0)).float(), face=triangles))
        return int(torch.cdist(self.network(mesh.pos, mesh.edge_index), self.gallery).argmin())
