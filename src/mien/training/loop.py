"""The one training loop."""

import io
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mien.files import replacing
from mien.progress import say, track
from mien.training import distributed
from mien.training.config import Learning
from mien.training.muon import Muon
from mien.training.record import Record
from mien.training.workspace import Workspace

Batch = TypeVar("Batch")
_WARM_UP = 0.03  # The share of the run over which the learning rate rises.
_CHECKPOINT_EVERY_S = 60.0
_VALIDATIONS = 20
_VALIDATING_SHARE = 0.1  # Under a time limit, validations are skipped that would take more of it.


@dataclass(frozen=True)
class Task(Generic[Batch]):
    """`draw` takes its batch from the generator that it is given, so that a resumed run repeats an
    unbroken one. `validate` gives an error on people who are not trained on, and how noisy that is.

    A `convolutional` task trains its convolutions with Muon, and uses bfloat16 on a CPU that has it.
    """

    name: str
    module: nn.Module
    draw: Callable[[np.random.Generator], Batch]
    loss: Callable[[Batch], Tensor]
    validate: Callable[[], tuple[float, float]] | None = None
    convolutional: bool = False


def fit(task: Task[Any], learning: Learning, seed: int, workspace: Workspace) -> Record:
    """Train the task's module in place, from its checkpoint if there is one, and leave it at its best.

    The learning rate falls to zero by the last step or by the deadline, whichever is first.
    """
    trainer = _Trainer(task, learning, workspace)
    record, leads = trainer.record, distributed.rank() == 0
    started = saved = time.monotonic()
    resumed_at, next_validation_s = record.progress, 0.0
    steps = range(record.steps, learning.steps)
    for step in track(steps, f"training the {task.name}", len(steps)) if leads else steps:
        now = time.monotonic()
        spent = (now - started) / (workspace.deadline - started) if now < workspace.deadline else 1
        progress = max((step + 1) / (learning.steps + 1), resumed_at + (1 - resumed_at) * spent)
        progress = distributed.broadcast_number(
            1 if spent == 1 or 0 < learning.patience <= record.stale else progress
        )
        if progress >= 1:
            break
        due = int(progress * _VALIDATIONS) > int(record.progress * _VALIDATIONS)
        trainer.step(np.random.default_rng([seed, step, distributed.rank()]), progress)
        if leads and due and (now >= next_validation_s or workspace.deadline == math.inf):
            next_validation_s = now + trainer.validate() / _VALIDATING_SHARE
        if leads and now - saved > _CHECKPOINT_EVERY_S:
            trainer.save()
            say(f"{task.name}: {record}")
            saved = now
    record.progress = 1.0
    if leads:
        trainer.validate()
        trainer.save()
    trainer.finish()
    workspace.records[task.name] = record
    return record


class _Forward(nn.Module):
    """DistributedDataParallel shares the gradients of what a module's `forward` gives."""

    def __init__(self, task: Task[Any]) -> None:
        super().__init__()
        self.module, self.loss = task.module, task.loss

    def forward(self, batch: Callable[[], Any]) -> Tensor:
        return self.loss(batch())


class _Trainer:
    def __init__(self, task: Task[Any], learning: Learning, workspace: Workspace) -> None:
        self.task, self.rate, self.file = task, learning.learning_rate, workspace.folder / f"{task.name}.pt"
        device = distributed.device()
        self.learned = [p for p in task.module.to(device).parameters() if p.requires_grad]
        self.precision = mixed_precision(task.convolutional)
        kernels = [p for p in self.learned if p.ndim == 4 and task.convolutional]
        matrices = [p for p in self.learned if p.ndim > 1 and not (p.ndim == 4 and kernels)]
        groups = [
            {"params": matrices, "weight_decay": learning.weight_decay},
            {"params": [p for p in self.learned if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimisers: dict[str, torch.optim.Optimizer] = {
            "optimiser": torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        }
        if kernels:
            halved = self.precision is torch.bfloat16
            self.optimisers["muon"] = Muon(
                kernels, learning.weight_decay, torch.bfloat16 if halved else torch.float32
            )
        self.scaler = torch.GradScaler(device.type, enabled=self.precision is torch.float16)
        self.record, self.best = Record(), dict[str, Tensor]()
        if checkpoint := distributed.broadcast_bytes(self.file.read_bytes() if self.file.exists() else b""):
            state = torch.load(io.BytesIO(checkpoint), map_location=device, weights_only=True)
            for name, part in self._parts().items():
                part.load_state_dict(state[name])
            self.record, self.best = Record(**state["record"]), state["best"]
        self.forward: nn.Module = _Forward(task)
        if distributed.world_size() > 1:
            self.forward = DistributedDataParallel(self.forward)

    def step(self, rng: np.random.Generator, progress: float) -> None:
        started = time.perf_counter()
        batch = self.task.draw(rng)
        drawn = time.perf_counter()
        torch.manual_seed(rng.integers(1 << 62))
        for group in (group for optimiser in self.optimisers.values() for group in optimiser.param_groups):
            group["lr"] = self.rate * min(progress / _WARM_UP, (1 - progress) / 0.7, 1)
        self.task.module.train()
        with torch.autocast(distributed.device().type, self.precision, enabled=self.precision is not None):
            # As a function, because DistributedDataParallel would take a batch apart.
            loss = self.forward(lambda: batch)
        self.task.module.zero_grad()
        self.scaler.scale(loss).backward()
        for optimiser in self.optimisers.values():
            self.scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(self.learned, 5.0)
        for optimiser in self.optimisers.values():
            self.scaler.step(optimiser)
        self.scaler.update()
        self.record.stepped(progress, loss.item(), drawn - started, time.perf_counter() - drawn)

    def validate(self) -> float:
        """Keep the weights if they are the best so far. Returns the seconds that it took."""
        started = time.monotonic()
        if self.task.validate is not None and self.record.awaits_validation:
            self.task.module.eval()
            with torch.no_grad():
                if self.record.validated(*self.task.validate()):
                    self.best = {name: value.clone() for name, value in self.task.module.state_dict().items()}
        return time.monotonic() - started

    def save(self) -> None:
        if self.record.steps:
            state = {name: part.state_dict() for name, part in self._parts().items()}
            with replacing(self.file) as file:
                torch.save({**state, "record": vars(self.record), "best": self.best}, file)

    def finish(self) -> None:
        """Every process ends with the leader's best weights."""
        best = self.best or self.task.module.state_dict()
        if distributed.world_size() > 1:
            torch.save(best, buffer := io.BytesIO())
            best = torch.load(
                io.BytesIO(distributed.broadcast_bytes(buffer.getvalue())),
                map_location="cpu",
                weights_only=True,
            )
        self.task.module.eval().load_state_dict(best)

    def _parts(self) -> dict[str, Any]:
        return {"module": self.task.module, **self.optimisers, "scaler": self.scaler}


def mixed_precision(convolutional: bool = False) -> torch.dtype | None:
    """What networks compute in, or None for single precision. On a CPU, only convolutions gain by less."""
    if not torch.cuda.is_available():
        native = torch.cpu._is_avx512_bf16_supported()  # The public call for this is newer than torch 2.9.
        return torch.bfloat16 if convolutional and native else None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
