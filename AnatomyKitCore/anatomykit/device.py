"""Where dense work runs, and how it is spread over a CPU's cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from anatomykit import progress
from anatomykit.errors import InputError, blaming

Item = TypeVar("Item")
Result = TypeVar("Result")


def choose_device(name: str | None) -> torch.device:
    """CUDA where there is one, unless another device is named."""
    remedy = "use cpu, or install a CUDA build of torch and use cuda"
    with blaming(f"device '{name}'", "there is no such device", remedy):
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type != "cpu" and (device.type != "cuda" or (device.index or 0) >= torch.cuda.device_count()):
        raise InputError(f"device '{name}'", "it is not available", remedy)
    return device


def quick_type(device: torch.device) -> torch.dtype:
    """For convolutions: bfloat16 doubles their speed on a CPU with instructions for it, and is slow on any other."""
    abilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return torch.bfloat16 if device.type == "cpu" and abilities.get("avx512_bf16") else torch.float32


def each(function: Callable[[Item], Result], items: Iterable[Item], stage: str | None = None) -> Iterator[Result]:
    """`map` with one item per core, which beats splitting each of many small operations between cores.

    With a `stage`, progress is reported under that name.
    """
    items = list(items)
    for count, result in enumerate(_spread(function, items), 1):
        if stage:
            progress.report(stage, count / len(items))
        yield result


def _spread(function: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
    threads = torch.get_num_threads()
    if threads == 1 or len(items) < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(min(threads, 8), initializer=_use_one_thread, initargs=(torch.is_grad_enabled(),))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _use_one_thread(gradients: bool) -> None:
    torch.set_grad_enabled(gradients)  # each thread has its own mode
    torch.get_num_threads()  # torch sets a new thread up on first use, which would undo the next line
    torch.set_num_threads(1)
