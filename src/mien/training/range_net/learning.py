"""Training the range-net encoder."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Arrays, Floats, Ints
from mien.geometry.registration import DeformableSurface
from mien.model.encoder import cosines
from mien.model.network_encoder import stack_of
from mien.runtime.network import Network
from mien.training.corpus import validation_error, validation_rows
from mien.training.distortions import spoiled
from mien.training.distributed import device
from mien.training.export import export, load_weights, stored_weights
from mien.training.layers import cosface_loss
from mien.training.loop import Task, fit
from mien.training.range_net.config import EncoderConfig
from mien.training.range_net.network import RangeNet, blocks_of
from mien.training.workspace import Workspace

_SCANS_PER_PERSON = 2
_MOST_PASSES = 400  # Over the people. A small dataset has nothing more to teach after that.
_CODE_LENGTH = 256
_SAMPLED_CLASSES = 4096  # As in Partial FC, each step tells a scan apart from only this many people.
_DECODING_WEIGHT = 10.0


class _Learner(nn.Module):
    """The encoder, and a linear map from each person's code to their direction in its space.

    A free vector per person, as in ArcFace, learns nothing from a person who is seen ten times in
    all. One map shared by everyone learns from every step, and keeps the space tied to real shape.
    A second map decodes each scan's vector back to the code. Telling people apart needs only a few
    dozen dimensions; decoding keeps the rest in use, so that strangers' cosines stay close together.
    """

    def __init__(self, encoder: RangeNet, code_length: int, dimensions: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.directions = nn.Linear(code_length, dimensions, bias=False)
        self.decoder = nn.Linear(dimensions, code_length, bias=False)


def train_encoder(
    faces: Arrays,
    others: Arrays,
    shape: DeformableSurface,
    config: EncoderConfig,
    seed: int,
    workspace: Workspace,
    start: Network | None,
) -> Network:
    """Train on `images`, their sorted `people`, and a reference image per person. Validate on `others`."""
    torch.manual_seed(seed)
    images = faces["images"]
    present, firsts, counts = np.unique(faces["people"], return_index=True, return_counts=True)
    codes = _codes(faces["references"][present], shape).to(device())
    blocks = config.blocks if start is None else blocks_of(stored_weights(start))
    learner = _Learner(RangeNet(shape.mean, config.dimensions, blocks), codes.shape[2], config.dimensions)
    if start is not None:
        load_weights(learner.encoder, start)
        _adopt_directions(learner, codes[0].cpu(), faces["references"][present])

    def draw(rng: np.random.Generator) -> tuple[Floats, Ints, int]:
        people = rng.choice(len(present), min(len(present), _SAMPLED_CLASSES), replace=False)
        in_batch = people[: config.people_per_batch]
        shifts = rng.integers(1, np.maximum(counts[in_batch], 2)) * np.arange(_SCANS_PER_PERSON)[:, None]
        chosen = firsts[in_batch] + (rng.integers(counts[in_batch]) + shifts) % counts[in_batch]
        rows, mirrored = chosen.ravel().astype(int), int(rng.integers(2))
        views = spoiled(images[rows], faces["covers"][rows] if "covers" in faces else None, shape.grid, rng)
        return np.ascontiguousarray(views[:, :, :: -1 if mirrored else 1]), people, mirrored

    def loss(batch: tuple[Floats, Ints, int]) -> Tensor:
        if start is not None:  # A few people's statistics would undo what the layers have learned.
            learner.encoder.eval()
        views, people, mirrored = batch
        output, in_batch = (
            learner.encoder(torch.from_numpy(views).to(device())).float(),
            people[: config.people_per_batch],
        )
        directions = functional.normalize(learner.directions(codes[mirrored, people]))
        wanted = codes[mirrored, in_batch].repeat(_SCANS_PER_PERSON, 1)
        decoding = functional.mse_loss(learner.decoder(output[:, :-1]), wanted)
        with torch.autocast(device().type, enabled=False):
            telling = _identity_loss(functional.normalize(output[:, :-1]), output[:, -1], directions.float())
        return telling + _DECODING_WEIGHT * decoding

    rows = validation_rows(others["people"])

    def validate() -> tuple[float, float]:
        stack = stack_of(
            learner.encoder(torch.from_numpy(others["images"][rows]).to(device()).float()).cpu().numpy(),
            rates_quality=True,
        )
        return validation_error(cosines(stack, stack), others["people"][rows])

    rate = config.learning_rate * (1 if start is None else 0.02)
    steps = min(config.steps, _MOST_PASSES * len(present) // min(len(present), config.people_per_batch))
    task = Task("encoder", learner, draw, loss, validate if len(rows) else None, convolutional=True)
    fit(task, config.model_copy(update={"steps": steps, "learning_rate": rate}), seed, workspace)
    return export(learner.encoder, torch.zeros(2, *images.shape[1:]))


def _identity_loss(vectors: Tensor, quality_odds: Tensor, directions: Tensor) -> Tensor:
    """`vectors` are two scans each of the first people among `directions`, one half after the other."""
    rows, half = torch.arange(len(vectors), device=vectors.device), len(vectors) // 2
    to_people, to_scans = vectors @ directions.T, (vectors @ vectors.T).fill_diagonal_(-2)
    own = to_people[rows, rows % half]
    quality = functional.binary_cross_entropy_with_logits(quality_odds, own.detach().clamp(0, 1))
    return (
        quality
        + (cosface_loss(to_people, rows % half) + cosface_loss(to_scans, (rows + half) % len(rows))) / 2
    )


def _codes(references: Floats, shape: DeformableSurface) -> Tensor:
    """(2, people, K): the principal components of each reference image, as it is and mirrored."""
    weights = torch.from_numpy(1 / np.minimum(shape.spread_mm, 4.0))
    offsets = (torch.from_numpy(references).float() - torch.from_numpy(shape.mean)).nan_to_num() * weights
    offsets = offsets.clamp(-12, 12)
    offsets -= offsets.mean(dim=0)
    both = torch.stack([offsets, offsets.flip(2)]).flatten(2)
    sample = both[:, :3000].flatten(0, 1)
    _, strengths, components = torch.svd_lowrank(sample, min(_CODE_LENGTH, len(sample) - 2), niter=3)
    codes: Tensor = both @ (components / (strengths + 0.02 * strengths[0]))
    return codes / codes.std()


def _adopt_directions(learner: _Learner, codes: Tensor, references: Floats) -> None:
    """Start both maps where a trained encoder already puts each person."""
    with torch.no_grad():
        batches = torch.split(torch.from_numpy(references[:2000]).float(), 256)
        vectors = torch.cat([learner.encoder.eval()(batch)[:, :-1] for batch in batches])
        known = codes[: len(vectors)]
        for layer, inputs, outputs in (
            (learner.directions, known, vectors),
            (learner.decoder, vectors, known),
        ):
            ridge = inputs.T @ inputs + torch.eye(inputs.shape[1])
            layer.weight.copy_(torch.linalg.solve(ridge, inputs.T @ outputs).T)
