"""Arguments from NumPy, pandas and torch as the plain values that they stand for."""

from collections.abc import Mapping
from typing import Any


def as_plain(value: Any) -> Any:
    """A scalar becomes a number or text, and an array a list. A Series with an index of names becomes a dictionary."""
    if isinstance(value, type):
        return value
    if isinstance(value, Mapping) or (hasattr(value, "to_dict") and value.index.dtype.kind != "i"):
        return {as_plain(key): as_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
