import pytest
import torch

from mien.training.config import Learning
from mien.training.loop import Task, fit
from mien.training.workspace import Workspace


class Line:
    """Learns that y = 3x. `errors` are what validation says, in turn."""

    def __init__(self, stop_after=None, errors=None):
        torch.manual_seed(0)
        self.module = torch.nn.Sequential(torch.nn.Dropout(0.01), torch.nn.Linear(1, 1))
        self.calls, self.stop_after, self.errors, self.validated = 0, stop_after, errors, []

    @property
    def slope(self):
        return self.module[1].weight.item()

    def draw(self, rng):
        self.calls += 1
        if self.calls == self.stop_after:
            raise KeyboardInterrupt
        return torch.tensor(
            rng.normal(size=(64, 1)), dtype=torch.float32, device=self.module[1].weight.device
        )

    def validate(self):
        self.validated.append(self.slope)
        return self.errors[min(len(self.validated), len(self.errors)) - 1], 0.05

    def fit(self, folder, patience=0):
        task = Task(
            "line",
            self.module,
            self.draw,
            lambda x: (self.module(x) - 3 * x).square().mean(),
            self.errors and self.validate,
        )
        return fit(task, Learning(steps=100, learning_rate=0.2, patience=patience), 0, Workspace(folder))


def test_a_resumed_run_repeats_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("mien.training.loop._CHECKPOINT_EVERY_S", -1)
    whole, resumed = Line(), Line()
    record = whole.fit(tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        Line(stop_after=41).fit(tmp_path / "broken")
    assert resumed.fit(tmp_path / "broken").summary() == record.summary()
    assert (resumed.slope, resumed.calls) == (whole.slope, 60)
    assert whole.slope == pytest.approx(3, abs=0.1)


def test_the_best_weights_are_kept_and_patience_stops_early(tmp_path):
    line = Line(errors=[0.5, 0.1, 0.12, 0.3])
    record = line.fit(tmp_path, patience=3)
    assert len(line.validated) == 6 and record.steps < 35
    assert line.slope == line.validated[2] != line.validated[-1]
    assert record.kept_error == 0.12


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_mixed_precision_learns_the_same(precision, tmp_path, monkeypatch):
    monkeypatch.setattr("mien.training.loop.mixed_precision", lambda _: precision)
    line, seen = Line(), set()
    line.module.register_forward_hook(lambda module, given, output: seen.add(output.dtype))
    line.fit(tmp_path)
    assert seen == {precision} and line.slope == pytest.approx(3, abs=0.1)
