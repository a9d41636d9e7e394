"""The processes that torchrun starts. Alone, a process is a team of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

# One machine may take this much longer than another to read its scans.
_LONGEST_WAIT = timedelta(hours=6)


@contextmanager
def teamwork() -> Iterator[None]:
    """Ends well only once every process has reached the end."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(device())
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_LONGEST_WAIT
    )
    try:
        yield
        distributed.all_reduce(torch.zeros(1))
    finally:
        distributed.destroy_process_group()


def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())


def rank() -> int:
    """0 leads: it keeps the time, validates, and writes the checkpoints and the model."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def agreed(number: float) -> float:
    """The leader's number. Every process must ask."""
    if size() == 1:
        return number
    distributed.broadcast(tensor := torch.tensor(number, dtype=torch.float64), 0)
    return tensor.item()


def shared(data: bytes) -> bytes:
    """The leader's bytes. Every process must ask."""
    if size() == 1:
        return data
    buffer = bytearray(data).ljust(length := int(agreed(len(data))))[:length]
    if buffer:
        distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
    return bytes(buffer)
