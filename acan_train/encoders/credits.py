"""Whose published weights are, on what terms, and which labels they have seen."""

from pathlib import Path
from typing import NamedTuple


class Credit(NamedTuple):
    name: str
    """Their repository on the Hub, or else their name."""
    licence: str | None = None
    """As the Hub names it, if it is known."""
    copyright: str = ""
    labels: str = ""
    """The dataset on whose labels they were trained, if any."""
    is_on_the_hub: bool = True


_META, _MICROSOFT = "Copyright (c) Meta Platforms, Inc. and affiliates.", "Copyright (c) Microsoft Corporation."
_FAMILIES = {
    "facebook/vjepa2-vitl-fpc16-256-ssv2": Credit("", "mit", _META, "Something-Something v2"),
    "facebook/vjepa2-vitl-": Credit("", "mit", _META),
    "microsoft/xclip-": Credit("", "mit", _MICROSOFT, "Kinetics-400"),
}


def credit_for(name: str) -> Credit:
    """For a repository on the Hub, or a folder."""
    if Path(name).is_dir() or "/" not in name:
        return Credit(Path(name).name, is_on_the_hub=False)
    family = next((credit for start, credit in _FAMILIES.items() if name.startswith(start)), Credit(""))
    return family._replace(name=name)
