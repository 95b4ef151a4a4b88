"""What the processes of one run tell each other. With one process, all of it is free."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from acan_data.errors import AcanError

Result = TypeVar("Result")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def gather(rows: Tensor) -> Tensor:
    """Every process's rows in rank order, with gradients."""
    return _Gather.apply(rows) if world_size() > 1 else rows


def gather_objects(value: Result) -> list[Result]:
    values = [value] * world_size()
    if world_size() > 1:
        with _in_contact():
            dist.all_gather_object(values, value)
    return values


def interleave(mine: list[Result]) -> list[Result]:
    """All processes' results in order, where each worked on `range(rank, count, world_size)`."""
    shares = gather_objects(mine)
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if world_size() > 1 and tensors:
        flat = torch.cat([tensor.flatten() for tensor in tensors]) / world_size()
        with _in_contact():
            dist.all_reduce(flat)
        for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))


def from_main(compute: Callable[[], Result]) -> Result:
    """Compute on the main process alone, and hand the result to all."""
    box: list[Any] = [compute() if rank() == 0 else None]
    if world_size() > 1:
        with _in_contact():
            dist.broadcast_object_list(box)
    return box[0]


@contextmanager
def _in_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        others = ", ".join(str(other) for other in range(world_size()) if other != rank())
        which = f"rank {others}" if world_size() == 2 else f"one of the ranks {others}"
        raise AcanError(f"Lost contact with {which}; its own output says why. ({str(error).splitlines()[0]})") from None


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        parts = rows.new_empty(world_size(), *rows.shape)
        with _in_contact():
            dist.all_gather(list(parts), rows.contiguous())
        return parts.flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        # Summed, because the parameters' gradients are later averaged over the processes.
        gradient = gradient.clone(memory_format=torch.contiguous_format)
        with _in_contact():
            dist.all_reduce(gradient)
        return gradient.chunk(world_size())[rank()]
