"""Keeping delicate arithmetic out of mixed precision."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")


def full_precision(function: Callable[Arguments, Tensor]) -> Callable[Arguments, Tensor]:
    """Run without autocast, on floating-point arguments of at least float32."""

    def widen(value: Any) -> Any:
        if isinstance(value, Tensor) and value.is_floating_point():
            return value.to(torch.promote_types(value.dtype, torch.float32))
        return value

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Tensor:
        device = next(value.device for value in (*args, *kwargs.values()) if isinstance(value, Tensor))
        widened: Any = {name: widen(value) for name, value in kwargs.items()}
        with torch.autocast(device.type, enabled=False):
            return function(*map(widen, args), **widened)

    return wrapper
