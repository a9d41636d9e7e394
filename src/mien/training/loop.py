"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mien.files import replacing
from mien.progress import say, track
from mien.training.workshop import Workshop

_WARM_UP = 0.03  # The share of the run over which the learning rate rises.
_CHECKPOINT_EVERY_S = 60.0


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    weight_decay: float
    seed: int


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    name: str,
    module: nn.Module,
    batch_loss: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    workshop: Workshop,
) -> int:
    """Train `module` in place, from its checkpoint if there is one, and return the number of steps taken.

    `batch_loss` draws its batch from the generator that it is given, so a resumed run repeats an
    unbroken one. The learning rate falls to zero by the last step or by the deadline, whichever is first.
    """
    module.to(device()).train()
    groups = [
        {"params": [p for p in module.parameters() if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in module.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    checkpoint, done = workshop.folder / f"{name}.pt", 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device(), weights_only=True)
        module.load_state_dict(state["module"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]

    def save() -> None:
        with replacing(checkpoint) as file:
            torch.save(
                {"module": module.state_dict(), "optimiser": optimiser.state_dict(), "done": done}, file
            )

    started = saved = time.monotonic()
    losses = []
    for step in track(range(done, schedule.steps), f"training the {name}", schedule.steps - done):
        now = time.monotonic()
        if now >= workshop.deadline:
            break
        progress = max((step + 1) / (schedule.steps + 1), (now - started) / (workshop.deadline - started))
        for group in optimiser.param_groups:
            group["lr"] = schedule.learning_rate * min(progress / _WARM_UP, (1 - progress) / 0.7, 1)
        loss = batch_loss(np.random.default_rng([schedule.seed, step]))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(module.parameters(), 5.0)
        optimiser.step()
        losses.append(loss.item())
        done = step + 1
        if now - saved > _CHECKPOINT_EVERY_S:
            save()
            say(f"{name}: step {done:,}, loss {math.fsum(losses) / len(losses):.4f}")
            saved, losses = now, []
    save()
    module.cpu().eval()
    return done
