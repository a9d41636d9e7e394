"""ResNet-34 on a photo or a depth image (Srivastava, IIT Indore, 2022, chapter 5)."""

from collections.abc import Iterable
from typing import Any, Self

import cv2
import numpy as np
import timm
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from mien.arrays import Floats, Ints
from mien.errors import MienError
from mien.model.inputs.base import Tensors
from mien.model.inputs.pictures import DepthInput, PhotoInput, PictureInput
from mien.training.published.last_stage import CLEAR_OF_ZERO, LastStage, read_pixels
from mien.training.published.method import (
    Augmentation,
    EmbeddingNet,
    MethodLearning,
    MethodRecipe,
    Pretraining,
    ReliefRecipe,
)
from mien.training.published.students import Student

_NETWORK = "resnet34.a1_in1k"
_STAGES = ("conv1", "bn1"), ("layer1",), ("layer2",), ("layer3",), ("layer4",)
_FEW_PEOPLE = 300  # With more, the last stage is better trained than replaced.
_SHRINKAGE = 0.4  # Of the within-class covariance toward a multiple of the identity.


class ResNet(EmbeddingNet):
    """Takes (B, rows, columns, 3) colours from 0 to 255."""

    def __init__(self, trunk: nn.Module, frozen_stages: int, dropout: float) -> None:
        super().__init__(512)
        self.trunk, self.dropout = trunk.to(memory_format=torch.channels_last), nn.Dropout(dropout)
        for stage in _STAGES[:frozen_stages]:
            for name in stage:
                trunk.get_submodule(name).requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """ImageNet's statistics stay, because a batch of a few faces would give worse ones."""
        super().train(mode)
        self.trunk.eval()
        return self

    def last_layers(self) -> nn.Module:
        return self.trunk.get_submodule("layer4")

    def features(self, *inputs: Tensor) -> Tensor:
        (pictures,) = inputs
        return self.dropout(self.trunk(_as_imagenet(pictures)))


def _as_imagenet(pictures: Tensor) -> Tensor:
    mean, spread = (
        pictures.new_tensor([timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD]) * 255
    )
    return ((pictures - mean) / spread).permute(0, 3, 1, 2)


class PictureAugmentation(Augmentation):
    """Each is the most that a variant departs. `shift` is a share of the width, and `brightness` and
    `noise` are shares of white."""

    rotation_deg: NonNegativeFloat = 15.0
    zoom: float = Field(default=0.2, ge=0, lt=1)
    shift: NonNegativeFloat = 0.05
    brightness: NonNegativeFloat = 0.15
    noise: NonNegativeFloat = 0.02


class ResNetLearning(MethodLearning):
    """`weights` is "imagenet", "none", or a file that timm can load. Of the stem and the four stages, the
    first `frozen_stages` are not trained."""

    weights: str = "imagenet"
    frozen_stages: int = Field(default=0, ge=0, le=4)


class _ResNetRecipe(MethodRecipe):
    input: PictureInput
    augment: PictureAugmentation = PictureAugmentation(copies=6)
    encoder: ResNetLearning = ResNetLearning(
        matcher="four-op",
        steps=1000,
        people_per_batch=12,
        scans_per_person=2,
        learning_rate=2e-4,
        patience=5,
    )

    def network(self, fresh: bool) -> EmbeddingNet:
        weights = self.encoder.weights if fresh else "none"
        file = {} if weights in ("imagenet", "none") else {"file": weights}
        try:
            trunk = timm.create_model(_NETWORK, weights != "none", pretrained_cfg_overlay=file, num_classes=0)
        except Exception as error:  # The hub's, the network's and the file formats' errors share no base.
            raise MienError(
                f"the weights of {_NETWORK} cannot be loaded ({error}); download model.safetensors from "
                f"https://huggingface.co/timm/{_NETWORK} and give it with --set encoder.weights=FILE"
            ) from error
        return ResNet(trunk, self.encoder.frozen_stages, self.encoder.dropout)

    def variant(self, extracted: Any, copy: int, rng: np.random.Generator) -> Tensors:
        """Turn, zoom, shift, brighten and add noise to a picture. Copy 0 is the picture itself."""
        if not copy:
            return self.input.tensors(extracted)
        augment, side = self.augment, len(extracted)
        turn, zoom, across, down, brighter = rng.uniform(-1, 1, 5).tolist()
        move = cv2.getRotationMatrix2D(
            (side / 2, side / 2), turn * augment.rotation_deg, 1 + zoom * augment.zoom
        )
        move[:, 2] += np.array([across, down]) * augment.shift * side
        moved = cv2.warpAffine(extracted, move, (side, side), borderMode=cv2.BORDER_REPLICATE)
        noise = rng.standard_normal((side, side, 1), np.float32) * np.float32(
            255 * augment.noise * rng.random()
        )
        return self.input.tensors(
            (moved * np.float32(1 + brighter * augment.brightness) + noise).clip(0, 255)
        )


class DepthRecipe(_ResNetRecipe, ReliefRecipe):
    input: DepthInput = DepthInput()
    # Depth is further from ImageNet than photos are.
    encoder: ResNetLearning = _ResNetRecipe.model_fields["encoder"].default.model_copy(
        update={"learning_rate": 1e-3}
    )
    pretraining: Pretraining = Pretraining(steps=5000, learning_rate=2e-3, weight_decay=0.2, widening=1.2)

    @property
    def pretrains(self) -> bool:
        """Pretraining sets the picture's width itself."""
        return super().pretrains and self.input.pixels is None

    def values(self, extracted: Any) -> Floats:
        return extracted.ravel()

    def student(self, network: ResNet, extracted: Any, values: Floats, people: Ints) -> Student:
        flat, raised = (torch.from_numpy(self.input.tensors(0 * extracted + mm)[0]) for mm in (0, 1))
        filters = read_pixels(network.trunk, _as_imagenet(flat), _as_imagenet(raised))
        return LastStage(network.last_layers(), filters, values, people)


class PhotoRecipe(_ResNetRecipe):
    input: PhotoInput = PhotoInput(margin=1.3)

    def adapts(self, people: int) -> bool:
        return self.input.source == "aligned" and self.encoder.weights != "none" and people < _FEW_PEOPLE

    @torch.no_grad()
    def adapt(self, network: ResNet, examples: Iterable[Tensors], people: Ints) -> None:
        """ImageNet's last stage tells kinds of things apart and loses what sets faces apart, and a few people
        cannot teach it again. So it starts as a linear map of the third stage's mean, which whitens how each
        person's photos differ: within-class covariance normalisation (WCCN)."""
        first, *rest = network.eval().trunk.get_submodule("layer4").children()
        width = first.get_parameter("conv1.weight").shape[1]
        for block in (first, *rest):
            for parameter in block.parameters():
                parameter.mul_(parameter.ndim > 1 and block is not first)
        for name in ("bn1", "bn2"):
            norm = first.get_submodule(name)
            norm.reset_parameters()  # type: ignore[operator]
        first.get_parameter("conv1.weight")[:width] = torch.eye(width)[..., None, None] / 9
        mixing = first.get_parameter("conv2.weight")[:, :width, 1, 1]
        mixing[:width] = torch.eye(width)
        means = torch.cat([network.batch_features([example]) for example in examples])[:, :width].cpu()
        variance = means.var(dim=0)
        scale = (variance + 0.1 * variance.mean()).rsqrt()
        own = [means[people == person] * scale for person in np.unique(people)]
        errors = torch.cat([scans - scans.mean(dim=0) for scans in own])
        strengths, axes = torch.linalg.eigh(errors.T @ errors / len(errors))
        whitening = axes * (strengths + _SHRINKAGE * strengths.mean() + 1e-6).rsqrt() @ axes.T * scale
        mixing.copy_(torch.cat([whitening, -whitening]))
        first.get_parameter("bn2.bias").copy_(CLEAR_OF_ZERO - mixing.cpu() @ means.mean(dim=0))
