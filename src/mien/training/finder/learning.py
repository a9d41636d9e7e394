"""Training the face finder: its shape, its voter, and its refiner on the voter's mistakes and its own."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mien.arrays import Arrays
from mien.face.finder import Finder
from mien.face.refiner import PoseRefiner
from mien.geometry.patches import PATCH_SIZE
from mien.runtime.network import Network
from mien.synthesis.people import Population
from mien.synthesis.seeds import Purpose, stream
from mien.training.config import Learning
from mien.training.distributed import device
from mien.training.export import export
from mien.training.finder.config import FinderConfig
from mien.training.finder.examples import SCENES_PER_CHUNK, RefinerExamples, VoterExamples
from mien.training.finder.networks import RefinerNet, VoterNet
from mien.training.finder.shape import learn_shape
from mien.training.loop import Task, fit
from mien.training.workspace import Workspace, joined

# What a left-to-right flip of a view does to each of the refiner's targets.
_MIRRORED = np.array([1, -1, -1, -1, 1, 1, 1, 1, 1], np.float16)


def train_finder(population: Population, config: FinderConfig, seed: int, workspace: Workspace) -> Finder:
    """A finder with no inspector yet, because that learns from the faces that the rest finds."""
    torch.manual_seed(seed)
    shape = learn_shape(population, config.grid, config.shape_people, stream(Purpose.SHAPE, seed))
    chunks = -(-config.voter_scenes // SCENES_PER_CHUNK)
    patches = joined(workspace.share(0.2).examples("voter", VoterExamples(population, seed), chunks))
    voter = _train_voter(patches, config.voter_steps, seed, workspace.share(0.25))
    del patches

    grid, chunks = config.refiner_grid, -(-config.judge_scenes // SCENES_PER_CHUNK)
    module, network, rounds = RefinerNet(grid.size), None, list[Arrays]()
    for name, steps, share in (("refiner", config.judge_steps // 3, 0.4), ("gate", config.judge_steps, 1.0)):
        time, make = workspace.share(share), RefinerExamples(population, seed, shape, voter, grid, network)
        rounds += time.share(0.5).examples(name, make, chunks)
        network = _train_refiner(name, module, joined(map(dict, rounds)), steps, seed, time)
    assert network is not None
    return Finder(voter, PoseRefiner(network, grid), shape)


def _train_voter(examples: Arrays, steps: int, seed: int, workspace: Workspace) -> Network:
    module = VoterNet()

    def draw(rng: np.random.Generator) -> list[Tensor]:
        chosen = rng.integers(len(examples["patches"]), size=512)
        return [torch.from_numpy(examples[k][chosen]).to(device()).float() for k in ("patches", "targets")]

    def loss(batch: list[Tensor]) -> Tensor:
        patches, targets = batch
        output, on_face = module(patches).float(), targets[:, 0].isfinite()
        errors = (output[:, 1:] - targets.nan_to_num()).view(-1, 3, 3).norm(dim=2)
        # Confidence is trained to say that this very vote is right, not only that the patch is on a face.
        right = on_face * torch.exp(-errors.detach().square().sum(dim=1) / 0.8)
        return (errors.sum(dim=1) * on_face).mean() + 2 * functional.binary_cross_entropy_with_logits(
            output[:, 0], right
        )

    fit(
        Task("voter", module, draw, loss),
        Learning(steps=steps, learning_rate=4e-3, weight_decay=0.05),
        seed,
        workspace,
    )
    return export(module, torch.zeros(2, 2, PATCH_SIZE, PATCH_SIZE))


def _train_refiner(
    name: str, module: RefinerNet, examples: Arrays, steps: int, seed: int, workspace: Workspace
) -> Network:
    def draw(rng: np.random.Generator) -> list[Tensor]:
        chosen = rng.integers(len(examples["views"]), size=256)
        views, wanted = examples["views"][chosen], examples["targets"][chosen]
        views[::2], wanted[::2] = views[::2, :, ::-1], wanted[::2] * _MIRRORED
        return [torch.from_numpy(array).to(device()).float() for array in (views, wanted)]

    def loss(batch: list[Tensor]) -> Tensor:
        output, known, targets = module(batch[0]).float(), batch[1].isfinite(), batch[1].nan_to_num()
        motion = functional.smooth_l1_loss(output[:, :7], targets[:, :7], reduction="none", beta=0.2)
        verdicts = functional.binary_cross_entropy_with_logits(
            output[:, 7:], targets[:, 7:], reduction="none"
        )
        return (torch.cat([0.5 * motion, 2 * verdicts], dim=1) * known).sum(dim=1).mean()

    fit(
        Task(name, module, draw, loss, convolutional=True),
        Learning(steps=steps, learning_rate=3e-3, weight_decay=0.1),
        seed,
        workspace,
    )
    return export(module, torch.zeros(2, *examples["views"].shape[1:]))
