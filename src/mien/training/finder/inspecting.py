"""Training the surface check on generated faces, whose covers and distortions are known."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mien.arrays import Arrays
from mien.face.inspector import LIMITS, OUTPUT_UNITS, Inspector
from mien.geometry.registration import DeformableSurface
from mien.training.config import Learning
from mien.training.distortions import distort, stretch
from mien.training.distributed import device
from mien.training.export import export
from mien.training.finder.networks import InspectorNet
from mien.training.loop import Task, fit
from mien.training.workspace import Workspace

_BATCH = 128
_COVER_WEIGHT = 12.0  # Few cells are covered, so their loss would otherwise be lost in the distortions'.


def train_inspector(
    faces: Arrays, shape: DeformableSurface, steps: int, seed: int, workspace: Workspace
) -> Inspector:
    """Train on the arrays of `TrainingFaces`."""
    torch.manual_seed(seed)
    module, kinds = InspectorNet(shape.mean), len(OUTPUT_UNITS)
    # A quarter of each batch is drawn from the faces that are covered or badly distorted.
    flawed = np.flatnonzero(
        faces["covers"].any(axis=(1, 2)) | (abs(faces["distortions"]) > 0.7 * np.array(LIMITS)).any(axis=1)
    )

    def draw(rng: np.random.Generator) -> list[Tensor]:
        chosen, step = rng.integers(len(faces["images"]), size=_BATCH), rng.choice([1, -1])
        if len(flawed):
            chosen[::4] = rng.choice(flawed, _BATCH // 4)
        images, covers = (faces[name][chosen, :, ::step].astype(np.float32) for name in ("images", "covers"))
        labels = faces["distortions"][chosen]
        stretch(images, covers, labels, shape.grid, rng, share=0.25)
        distort(images, labels, shape.grid, rng, share=0.4, most=2.0)
        labels /= OUTPUT_UNITS
        return [torch.from_numpy(array).to(device()) for array in (images, labels, covers)]

    def loss(batch: list[Tensor]) -> Tensor:
        images, labels, covers = batch
        output = module(images).float()
        cover = functional.binary_cross_entropy_with_logits(output[:, kinds:], covers.flatten(1))
        return kinds * functional.smooth_l1_loss(output[:, :kinds], labels, beta=1.0) + _COVER_WEIGHT * cover

    learning = Learning(steps=steps, learning_rate=3e-3, weight_decay=0.05)
    fit(Task("inspector", module, draw, loss, convolutional=True), learning, seed, workspace)
    return Inspector(export(module, torch.zeros(2, *shape.mean.shape)), shape.grid)
