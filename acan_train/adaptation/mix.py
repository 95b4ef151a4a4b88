"""How common each class is in the target, as `--target-mix` gives it."""

import re
from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from acan_data.errors import AcanError, unknown

Mix = Literal["unknown", "even"] | dict[str, NonNegativeFloat]
_SHARE = re.compile(r"(.+?=[^,=]*|.+)(?:,|$)")


def parse_mix(text: str) -> str | dict[str, float]:
    """`even`, `unknown`, or shares as in `walk=8,run=1` or `walk=80%,run=20%`."""
    if text.strip().lower() in ("even", "unknown"):
        return text.strip().lower()
    # A comma ends a share only after its =, so a class's name may hold one.
    pairs = [part.rpartition("=") for part in _SHARE.findall(text.strip(", "))]
    try:
        shares = {_unquoted(name): float(share.strip().removesuffix("%")) for name, _, share in pairs}
    except ValueError:
        shares = {}
    if not shares or len(shares) < len(pairs) or "" in shares:
        raise AcanError(f"--target-mix takes `even`, or a share for each class once, as in walk=8,run=1. Not {text!r}.")
    return shares


def _unquoted(name: str) -> str:
    return re.sub(r'^"(.*)"$', r"\1", name.strip())


def shares_of(mix: Mix, classes: Sequence[str]) -> Tensor | None:
    """In the classes' order, and summing to 1. None where the mix is unknown."""
    if mix == "unknown":
        return None
    if isinstance(mix, str) and mix != "even":
        raise AcanError(f"The target's mix is `unknown`, `even`, or a share for each class. Not {mix!r}.")
    given = dict.fromkeys(classes, 1.0) if mix == "even" else mix
    spelling = {name.casefold(): name for name in classes}
    if strangers := [name for name in given if name.casefold() not in spelling]:
        raise AcanError(f"In the target's mix: {unknown('class', strangers[0], classes)}")
    by_class = {spelling[name.casefold()]: share for name, share in given.items()}
    if absent := [name for name in classes if name not in by_class]:
        raise AcanError(f"The target's mix needs a share for every class, 0 for one it lacks: {', '.join(absent)}.")
    if len(by_class) < len(given) or not any(by_class.values()):
        raise AcanError("The target's mix needs one share for each class, and some above 0.")
    return torch.tensor([by_class[name] for name in classes]) / sum(by_class.values())
