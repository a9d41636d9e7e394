"""Running one job on many items, on all cores, in order."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_job: Any = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map a job that is mostly kernels and networks, which release the interpreter's lock."""
    return _in_order(ThreadPoolExecutor(cores()), job, items)


def in_processes(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map a job that is long and has much Python in it. `job` is sent to each process once."""
    if cores() == 1:
        return map(job, items)
    return _in_order(ProcessPoolExecutor(cores(), get_context("spawn"), _adopt, (job,)), _run, items)


def _in_order(pool: Executor, job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Only a few items are under way at once, so memory stays flat and stopping early is quick."""
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(job, item))
            if len(waiting) > 2 * cores():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(job: Any) -> None:
    from threadpoolctl import threadpool_limits

    global _job
    _job = job
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.


def _run(item: Any) -> Any:
    return _job(item)
