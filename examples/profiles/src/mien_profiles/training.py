"""How the method is trained. mien brings the loop, the losses, the calibration and the export."""

from torch import Tensor, nn

from mien.training.published.method import EmbeddingNet, MethodLearning, MethodRecipe
from mien_profiles import ProfileInput


class ProfileNet(EmbeddingNet):
    def __init__(self, inputs: int) -> None:
        super().__init__(length=64)
        self.projection = nn.Linear(inputs, self.length)

    def features(self, *inputs: Tensor) -> Tensor:
        return self.projection(inputs[0])


class ProfileRecipe(MethodRecipe):
    input: ProfileInput = ProfileInput()
    encoder: MethodLearning = MethodLearning(
        matcher="arcface", steps=300, people_per_batch=16, scans_per_person=2, learning_rate=1e-3
    )

    def network(self, fresh: bool) -> EmbeddingNet:
        return ProfileNet(self.input.profiles * self.input.samples)
