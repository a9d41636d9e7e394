"""How a stage of training went, and its curves."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mien.files import replacing

_LOSS_POINTS = 100


@dataclass
class Record:
    """`losses` holds [last step, mean loss, steps] for each hundredth of the run, and `errors` holds
    [step, validation error]. `stale` counts the validations since the weights were last kept."""

    steps: int = 0
    progress: float = 0.0
    data_s: float = 0.0
    network_s: float = 0.0
    losses: list[list[float]] = field(default_factory=list)
    errors: list[list[float]] = field(default_factory=list)
    kept_step: int = 0
    stale: int = 0

    def stepped(self, progress: float, loss: float, data_s: float, network_s: float) -> None:
        if not self.losses or int(progress * _LOSS_POINTS) > int(self.progress * _LOSS_POINTS):
            self.losses.append([0, 0, 0])
        self.steps, self.progress = self.steps + 1, progress
        self.data_s, self.network_s = self.data_s + data_s, self.network_s + network_s
        if math.isfinite(loss):
            _, mean, count = self.losses[-1]
            self.losses[-1] = [self.steps, mean + (loss - mean) / (count + 1), count + 1]

    @property
    def awaits_validation(self) -> bool:
        return self.steps > (self.errors[-1][0] if self.errors else 0)

    @property
    def kept_error(self) -> float | None:
        return next((error for step, error in self.errors if step == self.kept_step), None)

    def validated(self, error: float, noise: float) -> bool:
        """Whether to keep the weights that have this error. Later ones win unless they are worse by
        more than the `noise`, because picking the luckiest of twenty is picking a half-trained one."""
        error = error if math.isfinite(error) else 1.0
        least = min((earlier for _, earlier in self.errors), default=math.inf)
        self.errors.append([self.steps, error])
        kept = error <= least + noise
        self.kept_step, self.stale = (self.steps, 0) if kept else (self.kept_step, self.stale + 1)
        return kept

    def summary(self) -> dict[str, Any]:
        """What a model's history keeps."""
        return {
            "steps": self.steps,
            "kept_step": self.kept_step or self.steps,
            "loss": [[step, round(loss, 5)] for step, loss, count in self.losses if count],
            "validation_error": [[step, round(error, 6)] for step, error in self.errors],
        }

    def __str__(self) -> str:
        loss = f", loss {self.losses[-1][1]:.4f}" if self.losses else ""
        error = f", validation error {self.errors[-1][1]:.2%}" if self.errors else ""
        return f"step {self.steps:,}{loss}{error}"


def draw_curves(records: Mapping[str, Record], path: Path) -> None:
    """A picture with a panel for each stage."""
    from matplotlib.figure import Figure

    figure = Figure((5.2 * len(records), 3.6), layout="constrained")
    for place, (name, record) in enumerate(records.items(), 1):
        summary = record.summary()
        axes = figure.add_subplot(1, len(records), place, title=name, xlabel="step")
        axes.plot(*zip(*summary["loss"], strict=True), "C0")
        axes.set_ylabel("training loss", color="C0")
        axes.grid(alpha=0.25)
        if record.errors:
            twin = axes.twinx()
            twin.plot(*zip(*record.errors, strict=True), "C1.-")
            twin.set_ylabel("validation error (dotted: kept)", color="C1")
            twin.set_ylim(0, 1.1 * max(error for _, error in record.errors) + 1e-4)
            twin.axvline(summary["kept_step"], color="C1", linestyle=":")
    with replacing(path, mode=0o644) as file:
        figure.savefig(file, format="png", dpi=110)
