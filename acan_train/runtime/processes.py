"""What the processes of one run tell each other. With one process, all of it is free."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from accelerate.utils import operations
from torch import Tensor

from acan_data.errors import AcanError

Result = TypeVar("Result")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


@dataclass(frozen=True)
class Team:
    """The processes that share each batch. A team of one does all the work itself, whatever the others do."""

    rank: int = 0
    size: int = 1

    def gather(self, rows: Tensor) -> Tensor:
        """Every member's rows in rank order, with gradients. Their numbers of rows may differ."""
        return _Gather.apply(rows) if self.size > 1 else rows

    def gather_objects(self, value: Result) -> list[Result]:
        return gather_objects(value) if self.size > 1 else [value]

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the team, in one exchange."""
        if self.size > 1 and tensors:
            with _in_contact():
                flat = operations.reduce(torch.cat([tensor.flatten() for tensor in tensors]) / self.size, "sum")
            for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(mean.view(tensor.shape))

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """As one process would have them: a parameter has a gradient if any member's clips gave it one."""
        if self.size == 1:
            return
        reached = torch.tensor([float(each.grad is not None) for each in parameters], device=parameters[0].device)
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        self.average([*gradients, reached])
        for parameter, gradient, share in zip(parameters, gradients, reached, strict=True):
            if parameter.grad is None and share > 0:
                parameter.grad = gradient


ALONE = Team()


def everyone() -> Team:
    return Team(rank(), world_size())


@cache
def _patient(world: object) -> Any:
    """Ranks may wait for hours while one fills a cache. Unlike NCCL, gloo notices at once when one has died."""
    return dist.new_group(backend="gloo", timeout=timedelta(hours=25))


def disconnect() -> None:
    """A group's threads end only with its last reference. One that still works at Python's exit aborts the process."""
    _patient.cache_clear()
    if dist.is_initialized():
        dist.destroy_process_group()


def gather_objects(value: Result) -> list[Result]:
    values = [value] * world_size()
    if world_size() > 1:
        with _in_contact():
            dist.all_gather_object(values, value, _patient(dist.group.WORLD))
    return values


def interleave(mine: list[Result]) -> list[Result]:
    """All processes' results in order, where each worked on `range(rank, count, world_size)`."""
    shares = gather_objects(mine)
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


def from_main(compute: Callable[[], Result]) -> Result:
    """Compute on the main process alone, and hand the result to all."""
    box: list[Any] = [compute() if rank() == 0 else None]
    if world_size() > 1:
        with _in_contact():
            dist.broadcast_object_list(box, 0, _patient(dist.group.WORLD))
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
    """Accelerate's gather passes no gradient back. torch's is deprecated, and its successor is private."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        with _in_contact():
            ctx.counts = operations.gather(torch.tensor([len(rows)], device=rows.device)).tolist()
            padding = rows.new_zeros(max(*ctx.counts, 1) - len(rows), *rows.shape[1:])
            shares = operations.gather(torch.cat([rows, padding])).chunk(world_size())
        return torch.cat([share[:count] for share, count in zip(shares, ctx.counts, strict=True)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        with _in_contact():  # Summed, because the parameters' gradients are later averaged over the processes.
            return operations.reduce(gradient.contiguous(), "sum").split(ctx.counts)[rank()]
