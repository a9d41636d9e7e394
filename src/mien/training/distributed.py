"""The processes that torchrun starts. A process that runs alone has rank 0 in a world of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed as dist

# One machine may take this much longer than another to read its scans.
_LONGEST_WAIT = timedelta(hours=6)


@contextmanager
def process_group() -> Iterator[None]:
    """Ends well only once every process has reached the end."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(device())
    dist.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_LONGEST_WAIT
    )
    try:
        yield
        dist.all_reduce(torch.zeros(1))
    finally:
        dist.destroy_process_group()


def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())


def rank() -> int:
    """0 leads: it keeps the time, validates, and writes the checkpoints and the model."""
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def broadcast_number(number: float) -> float:
    """Give every process the first one's number. All of them must call this."""
    if world_size() == 1:
        return number
    dist.broadcast(tensor := torch.tensor(number, dtype=torch.float64), 0)
    return tensor.item()


def broadcast_bytes(data: bytes) -> bytes:
    """Give every process the first one's bytes. All of them must call this."""
    if world_size() == 1:
        return data
    buffer = bytearray(data).ljust(length := int(broadcast_number(len(data))))[:length]
    if buffer:
        dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
    return bytes(buffer)
