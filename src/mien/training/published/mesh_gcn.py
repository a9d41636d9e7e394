"""Graph convolutions on a mesh (Wardeberg, NTNU, 2021)."""

import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Floats, Ints
from mien.geometry.pose import turned
from mien.model.inputs.base import Tensors
from mien.model.inputs.mesh import MeshInput
from mien.model.inputs.points import ALIGNED_UNITS_MM
from mien.training.published.method import (
    Augmentation,
    EmbeddingNet,
    MethodLearning,
    Pretraining,
    ReliefRecipe,
    Sampling,
)
from mien.training.published.readers import Layer, read_best_places
from mien.training.published.students import Student

with warnings.catch_warnings(action="ignore"):  # Of parts of torch that it uses, and we do not.
    from torch_geometric.nn import GCNConv, GraphNorm

WIDTHS = (3, 16, 32, 64, 94, 256)
_LENGTH = 128
_POOL_BEFORE = 3  # The convolution that is the first to see the coarse graph.


class MeshGcn(EmbeddingNet):
    """Training runs PyTorch Geometric on a batch's adjacency matrix. `features` gives one mesh the
    same result from a table of neighbours, which ONNX Runtime gathers many times faster than it scatters."""

    def __init__(self, graph_norm: bool, dropout: float) -> None:
        super().__init__(_LENGTH)
        self.convolutions = nn.ModuleList(
            GCNConv(a, b, normalize=False, bias=False) for a, b in pairwise(WIDTHS)
        )
        self.norms = nn.ModuleList(
            (GraphNorm if graph_norm else nn.BatchNorm1d)(width) for width in WIDTHS[1:]
        )
        self.per_vertex = nn.Linear(WIDTHS[-1], _LENGTH)
        self.dense = nn.Sequential(
            *(nn.Dropout(dropout), nn.Linear(_LENGTH, _LENGTH), nn.ReLU()),
            *(nn.Dropout(dropout), nn.Linear(_LENGTH, _LENGTH), nn.ReLU()),
            nn.Linear(_LENGTH, _LENGTH),
        )

    def features(self, *inputs: Tensor) -> Tensor:
        values, table, *coarse = inputs
        scale = _scale(table)
        for layer, (convolution, norm) in enumerate(self.layers()):
            if coarse and layer == _POOL_BEFORE:
                values, table, scale = _rows(values, coarse[0]).amax(dim=0), coarse[1], _scale(coarse[1])
            # A product with ones, because ONNX Runtime's sum over an axis takes four times as long.
            gathered = _rows(functional.pad(values * scale, (0, 0, 0, 1)), table).flatten(1)
            values = (torch.ones_like(gathered[:, :1]).T @ gathered).view(values.shape) * scale
            if isinstance(norm, GraphNorm):
                values = norm(convolution.lin(values), batch_size=1).relu()
            else:  # As one matrix, which ONNX Runtime works out when it loads the graph.
                gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
                weight, bias = convolution.lin.weight * gain[:, None], norm.bias - norm.running_mean * gain
                values = functional.linear(values, weight, bias).relu()
        return self.dense(self.per_vertex(values).amax(dim=0, keepdim=True).relu())

    def batch_features(self, examples: Sequence[Tensors]) -> Tensor:
        vertices, tables, *coarse = zip(*examples, strict=True)
        values, (spread, sizes) = self.tensor(np.concatenate(vertices)), self._graph(tables)
        for layer, (convolution, norm) in enumerate(self.layers()):
            if coarse and layer == _POOL_BEFORE:
                meshes = zip(torch.split(values, sizes), coarse[0], strict=True)
                values = torch.cat([_rows(own, self.tensor(members)).amax(dim=0) for own, members in meshes])
                spread, sizes = self._graph(coarse[1])
            # Spreading first, while the values are narrow, gives the same as GCNConv's own order in
            # half the time.
            values = convolution.lin(spread(convolution, values))
            values = (
                torch.cat(list(map(norm, torch.split(values, sizes))))
                if isinstance(norm, GraphNorm)
                else norm(values)
            )
            values = values.relu_()
        # Only the vertices that are greatest in some feature have a gradient, so the rest are not
        # kept for it.
        with torch.no_grad():
            starts = np.cumsum([0, *sizes[:-1]]).tolist()
            best = [
                (self.per_vertex.weight @ own.T).argmax(dim=1) + at
                for own, at in zip(torch.split(values, sizes), starts, strict=True)
            ]
        greatest = (_rows(values, torch.stack(best)) * self.per_vertex.weight).sum(
            dim=2
        ) + self.per_vertex.bias
        return self.dense(greatest.relu())

    def last_layers(self) -> nn.Module:
        return self.dense

    def layers(self) -> list[tuple[Any, Any]]:
        """Each convolution with its normalisation."""
        return list(zip(self.convolutions, self.norms, strict=True))

    def adjacency(self, tables: Sequence[Ints]) -> Tensor:
        """The sparse matrix that spreads values over some meshes' edges, normalised as in a GCN."""
        sizes = [table.shape[1] for table in tables]
        real = [(table < size).T for table, size in zip(tables, sizes, strict=True)]
        starts = np.cumsum([0, *sizes[:-1]])
        columns = np.concatenate(
            [table.T[own] + at for table, own, at in zip(tables, real, starts, strict=True)]
        )
        degrees = np.concatenate([own.sum(axis=1) for own in real])
        scale = degrees.astype(np.float32) ** -0.5
        ends, sources, weights = map(
            self.tensor, (np.append(0, degrees.cumsum()), columns, scale.repeat(degrees) * scale[columns])
        )
        with warnings.catch_warnings(action="ignore"):  # That sparse tensors are in beta.
            return torch.sparse_csr_tensor(
                ends, sources, weights, (len(degrees),) * 2, check_invariants=False
            )

    def _graph(self, tables: Sequence[Ints]) -> tuple[Callable[[GCNConv, Tensor], Tensor], list[int]]:
        """A function that spreads values over the meshes' edges, and the meshes' sizes."""
        adjacency = self.adjacency(tables)

        def spread(convolution: GCNConv, values: Tensor) -> Tensor:
            with torch.autocast(values.device.type, enabled=False):
                return convolution.propagate(adjacency, x=values.float(), edge_weight=None)

        return spread, [table.shape[1] for table in tables]


def _scale(table: Tensor) -> Tensor:
    """(N, 1): one over the root of each vertex's degree, itself included."""
    return (table < table.shape[1]).float().sum(dim=0).rsqrt()[:, None]


def _rows(values: Tensor, table: Tensor) -> Tensor:
    return functional.embedding(table, values)


class MeshAugmentation(Augmentation):
    """`jitter` is a share of the mesh's size. Each turn is about all three axes, or one of them at random."""

    jitter: NonNegativeFloat = 0.01
    rotation_deg: NonNegativeFloat = 5.0
    rotation_axes: Literal[1, 3] = 3
    sampling: Sampling = "random"


class MeshLearning(MethodLearning):
    norm: Literal["batch", "graph"] = "batch"


class MeshGcnRecipe(ReliefRecipe):
    varying: ClassVar[tuple[int, ...]] = (0, 1)
    input: MeshInput = MeshInput()
    augment: MeshAugmentation = MeshAugmentation()
    encoder: MeshLearning = MeshLearning(
        matcher="triplet", steps=3000, people_per_batch=8, scans_per_person=2, learning_rate=1e-3
    )
    pretraining: Pretraining = Pretraining(steps=40_000, learning_rate=5e-3, weight_decay=0.03)

    @property
    def pretrains(self) -> bool:
        plain = self.encoder.norm == "batch" and self.input.scale and not self.input.pooling
        return super().pretrains and self.input.on_lattice and plain

    def values(self, extracted: Any) -> Floats:
        return extracted[0][:, 2] / ALIGNED_UNITS_MM[2]

    def student(self, network: MeshGcn, extracted: Any, values: Floats, people: Ints) -> Student:
        vertices, table = self.input.tensors(extracted)
        layers = [Layer(convolution.lin.weight, norm) for convolution, norm in network.layers()]
        with torch.no_grad():
            nn.init.eye_(network.per_vertex.weight)
            nn.init.zeros_(network.per_vertex.bias)
        points, spreading = torch.from_numpy(vertices), network.adjacency([table])
        filters = read_best_places(layers, points, spreading, _LENGTH, values, people)
        return Student(network.dense, filters, values, people)

    def network(self, fresh: bool) -> EmbeddingNet:
        return MeshGcn(self.encoder.norm == "graph", self.encoder.dropout)

    def variant(self, extracted: Any, copy: int, rng: np.random.Generator) -> Tensors:
        augment = self.augment
        vertices, *graph = self.input.tensors(extracted, augment.sampling, rng)
        angles = rng.uniform(-1, 1, 3) * augment.rotation_deg * (rng.permutation(3) < augment.rotation_axes)
        jitter = rng.uniform(-1, 1, vertices.shape) * augment.jitter * abs(vertices[:, :2]).max()
        return (vertices @ turned(*angles).T + jitter).astype(np.float32), *graph
