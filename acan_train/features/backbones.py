"""Frozen encoders side by side, which turn a clip into a row of features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import interpolate

from acan_data.system.threads import map_ahead
from acan_train import encoders
from acan_train.encoders import Encoder, Features, Spec
from acan_train.encoders.int8 import BETWEEN_LAYERS
from acan_train.encoders.normalisation import REVISION, Levelling, normalise, scale_and_shift
from acan_train.encoders.weights import digest
from acan_train.features.cells import GRID, in_cells
from acan_train.features.precision import in_precision
from acan_train.plugins.options import Options
from acan_train.runtime.global_state import exact_convolutions
from acan_train.runtime.precision import DTYPES, autocast, fastest_precision, is_fastest_in_int8

Parts = dict[str, Tensor]
"""One backbone's `pooled` features and perhaps its `tap`, each (B, clips of a video, width)."""
Tap = Literal["cells", "whole"]
"""How the first backbone's tap is stored: pooled onto a small grid around the motion, or with every position."""
_TAP_PARTS = {"cells": "cells", "whole": "tap"}
_LARGEST_HALF = torch.finfo(torch.float16).max


class BackboneConfig(Options):
    encoder: str
    encoder_options: dict[str, Any]
    frames: PositiveInt
    size: PositiveInt


class Backbones(nn.ModuleList):
    """All get one clip, as long and as large as any needs, and each takes its own shape from it.

    A row is every backbone's pooled features and then, for a method that reads it, the first one's tap.
    """

    def __init__(
        self,
        networks: Sequence[Encoder],
        configs: Sequence[BackboneConfig],
        exact: bool = True,
        int8: bool = False,
        tap: Tap = "whole",
    ) -> None:
        """Unless `exact`, they run in the fastest precision that their device has. `int8` lets that be integers."""
        super().__init__(networks)
        self.networks, self.configs, self.exact, self.tap = list(networks), list(configs), exact, tap
        self.in_int8 = [int8 and bool(network.quantisable_layers()) for network in networks]
        self.versions = [encoders.registry.version(config.encoder) for config in configs]
        self.frames = max(config.frames for config in configs)
        self.widths = [network.spec.pooled_width for network in networks]
        side = max(config.size for config in configs)
        self.resizers = {
            size: interpolate(torch.eye(side)[None, None], (size, side), mode="bilinear", antialias=True)[0, 0]
            for size in (config.size for config in configs)
        }
        self.requires_grad_(False).eval()

    @property
    def spec(self) -> Spec:
        origin = " ".join(network.spec.origin for network in self.networks)
        return replace(self.networks[0].spec, pooled_width=sum(self.widths), origin=origin)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def dtype_of(self, number: int) -> torch.dtype:
        if self.exact:
            return torch.float32
        if self.in_int8[number] and is_fastest_in_int8(self.device):
            return torch.int8
        return DTYPES[fastest_precision(self.device)]

    @cached_property
    def blanks(self) -> list[Features]:
        """Each one's features of a blank clip. Working them out also checks that it can take its shape."""
        return [net.blank_features(own.frames, own.size) for net, own in zip(self.networks, self.configs, strict=True)]

    def tap_grid(self) -> Sequence[int]:
        return GRID if self.tap == "cells" else self.blanks[0].tap.shape[2:]

    def parts(self, number: int, with_tap: bool) -> list[str]:
        """The names of what a method reads of a backbone."""
        return ["pooled", _TAP_PARTS[self.tap]] if with_tap and number == 0 else ["pooled"]

    @cached_property
    def digests(self) -> list[str]:
        return list(map_ahead(digest, self.networks, len(self)))

    def emphasis(self) -> Tensor:
        """Each standardised feature's weight, with a mean square of 1. A wider backbone does not count for more."""
        weights = torch.cat([network.emphasis() / network.spec.pooled_width**0.5 for network in self.networks])
        return weights / weights.square().mean().sqrt()

    def identity(self, number: int, levelling: Levelling) -> tuple[object, ...]:
        """All that decides a backbone's features, apart from the clip."""
        config, normalisation = self.configs[number], scale_and_shift(levelling, self.networks[number].spec)
        network = [self.digests[number], self.versions[number], config.model_dump_json(), self.dtype_of(number)]
        if self.dtype_of(number) == torch.int8 and torch.float32 != BETWEEN_LAYERS:
            network.append(BETWEEN_LAYERS)
        return *network, self.frames, REVISION, levelling, normalisation.tolist()

    def forward(self, clips: Tensor, levelling: Levelling, with_tap: bool) -> tuple[Tensor, Tensor]:
        """(B, 3, T, H, W) uint8 to rows, (B, clips of a video, width), and the first backbone's tap."""
        names = [self.parts(number, with_tap) for number in range(len(self))]
        parts, taps = zip(
            *(self._encoded(number, clips, levelling, own) for number, own in enumerate(names)), strict=True
        )
        return joined(parts, with_tap), taps[0]

    def encode(self, number: int, clips: Tensor, levelling: Levelling, with_tap: bool) -> Parts:
        """Cells are so small that they are always given. Then no method has to encode a clip again."""
        return self._encoded(number, clips, levelling, self.parts(number, with_tap or self.tap == "cells"))[0]

    def _encoded(self, number: int, clips: Tensor, levelling: Levelling, names: list[str]) -> tuple[Parts, Tensor]:
        """The parts of these names, and the backbone's own tap."""
        # Rounding to integers magnifies the tiny differences between batches. One clip also fits the cache better.
        if self.dtype_of(number) == torch.int8 and len(clips) > 1:
            each, taps = zip(*(self._encoded(number, clip, levelling, names) for clip in clips.split(1)), strict=True)
            return {name: torch.cat([own[name] for own in each]) for name in names}, torch.cat(taps)
        videos, clips = clips.shape[0], clips.to(self.device, non_blocking=True)
        clips = clips.unflatten(2, (-1, self.frames)).movedim(2, 1).flatten(0, 1)
        with autocast(self.device, torch.float32):
            network = in_precision(self.networks[number], self.dtype_of(number))  # The first call makes int8 weights.
            clips = normalise(self._reshaped(clips, self.configs[number]), levelling, network.spec)
            with autocast(self.device, self.dtype_of(number)), exact_convolutions(self.device):
                pooled, tap = network(clips)
            parts = {"pooled": pooled.float()}
            if "cells" in names:
                parts["cells"] = in_cells(tap, clips).clamp(-_LARGEST_HALF, _LARGEST_HALF).half()
            if "tap" in names:
                parts["tap"] = tap.movedim(1, -1).float()
        return {name: part.flatten(1).unflatten(0, (videos, -1)) for name, part in parts.items()}, tap

    def _reshaped(self, clips: Tensor, config: BackboneConfig) -> Tensor:
        if config.frames != self.frames:
            clips = torch.stack([clips[:, :, step * self.frames // config.frames] for step in range(config.frames)], 2)
        if config.size == clips.shape[-1]:
            return clips
        # Antialiased bilinear resizing as two products. That is faster than torch's own, and TensorRT has no other.
        resizer = self.resizers[config.size].to(clips.device)
        return resizer @ (clips.contiguous().float() @ resizer.T)


def joined(parts: Sequence[Parts], with_tap: bool) -> Tensor:
    names = ["pooled", *_TAP_PARTS.values()] if with_tap else ["pooled"]
    return torch.cat([each[name].float() for name in names for each in parts if name in each], dim=-1)
