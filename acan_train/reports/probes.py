"""Looking inside a trained model, whatever its method and encoder."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from acan_data.loading.clips import Clips
from acan_data.store.manifest import UNLABELLED
from acan_train.methods.heads import Correlation
from acan_train.models.model import Model


@dataclass(frozen=True)
class Overlay:
    title: str
    frames: np.ndarray
    """(T, H, W, 3) uint8"""
    heat: np.ndarray
    """(t, h, w), at the tap's resolution"""


def activation_map(model: Model, clips: Clips, index: int) -> Overlay:
    """Grad-CAM on the tap, for the predicted class."""
    view = clips.for_scoring(index, 1)
    inputs = view.float().requires_grad_()
    prepared, frozen_tap = model.inputs.from_pixels(inputs, model.config.levelling)
    (logits, encoded), frames = model.logits_and_features(prepared), model.config.shape.frames
    tap = encoded.tap if frozen_tap is None else frozen_tap
    # A tap is often a reshaped view of the tensor that the later layers read. Only that one has the gradient, and
    # torch has no public way to it.
    base = tap if tap._base is None else tap._base
    (at_base,) = torch.autograd.grad(logits.max(), base, retain_graph=True, allow_unused=True)
    if at_base is None:  # Only then is it worth going back through the whole encoder.
        (at_input,) = torch.autograd.grad(logits.max(), inputs)
        heat = torch.nn.functional.adaptive_avg_pool3d((at_input * inputs).abs().sum(1)[:, :frames], tap.shape[2:])
    else:
        gradient = torch.empty_like(base).copy_(at_base).as_strided(tap.shape, tap.stride(), tap.storage_offset())
        heat = (gradient.mean((2, 3, 4), keepdim=True) * tap).sum(1).relu()
    entry = clips.split.entries[index]
    title = f"{entry.name}: predicted {model.config.classes[int(logits.argmax())]}"
    title += "" if entry.label == UNLABELLED else f", labelled {clips.split.classes[entry.label]}"
    return _overlay(title + (" (gradient times input)" if at_base is None else ""), view[:, :, :frames], heat[0])


@torch.no_grad()
def correlation_map(model: Model, module: Correlation, clips: Clips, index: int, pixel: tuple[float, ...]) -> Overlay:
    """One row of the pixel correlation matrix. `pixel` is (time, down, across), each from 0 to 1."""
    view = clips.for_scoring(index, 1)
    tap = model.method.encode(model.from_pixels(view)).tap
    shape = tuple(tap.shape[2:])
    position = int(
        np.ravel_multi_index([min(int(at * size), size - 1) for at, size in zip(pixel, shape, strict=True)], shape)
    )
    row = module(tap)[1][0, position]
    title = f"{clips.split.entries[index].name}: values from {row.min():.3g} to {row.max():.3g}"
    return _overlay(title, view[:, :, : model.config.shape.frames], row.view(shape))


def _overlay(title: str, view: Tensor, heat: Tensor) -> Overlay:
    return Overlay(title, view[0].permute(1, 2, 3, 0).numpy(), heat.detach().float().cpu().numpy())
