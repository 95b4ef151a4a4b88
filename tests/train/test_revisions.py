"""Stored features are reused while an encoder's revision stands, so its output must stand too.

If this fails, raise the `revision` of the encoder or `normalisation.REVISION`, and record the new figures here.
"""

import pytest
import torch

from acan_data.store.manifest import Colour
from acan_train import encoders
from acan_train.contract import _SHALLOW
from acan_train.encoders import normalisation

CASES = {
    "hf": (_SHALLOW["hf"], 4, 32),
    "i3d": ({}, 16, 64),
    "mfnet": ({}, 4, 32),
    "small": ({}, 4, 32),
    "timm/test_resnet": ({}, 2, 32),
    "torchvision/r3d_18": ({}, 4, 32),
    "vjepa2": ({"layer": 1}, 4, 48),
    "vjepa2-ssv2": ({"layer": 1}, 4, 48),
    "xclip": ({}, 8, 224),
}
RECORDED = {
    "hf": [1, 0.5181, 0.3427],
    "i3d": [1, 1.4091, 0.7435],
    "mfnet": [1, 2.647, -1.1136],
    "small": [1, 0.7506, 0.4142],
    "timm/test_resnet": [1, 0.8786, 0.3877],
    "torchvision/r3d_18": [1, 2.9239, 0.4353],
    "vjepa2": [1, 4.7239, 0.5232],
    "vjepa2-ssv2": [1, 4.2062, 0.5232],
    "xclip": [1, 1.2852, 0.0402],
    "normalisation": [1, -0.22, -0.2344],
}
"""Each one's revision, and fingerprints of its outputs."""


def waves(*shape):
    """In place of random numbers, which may change with the version of torch."""
    return (torch.arange(torch.Size(shape).numel(), dtype=torch.float64) ** 2 * 0.618).sin().float().reshape(shape)


def fingerprint(tensor):
    return float((tensor.flatten() * waves(tensor.numel())).sum() / tensor.norm())


@torch.no_grad()
def output_of(name):
    if name == "normalisation":
        clips, spec = (20 * waves(2, 3, 4, 32, 32).cumsum(3).abs()).byte(), encoders.create("small", "none").spec
        levellings = "clip", Colour(mean=(0.1, 0.2, 0.3), std=(0.1, 0.1, 0.2))
        return [normalisation.REVISION, *(fingerprint(normalisation.normalise(clips, by, spec)) for by in levellings)]
    options, frames, size = CASES[name]
    encoder, pattern = encoders.create(name, "none", **options).eval(), waves(10_007)
    for parameter in encoder.parameters():
        values = pattern.repeat(parameter.numel() // len(pattern) + 1)[: parameter.numel()].reshape(parameter.shape)
        parameter.copy_(values / parameter[0].numel() ** 0.5 if parameter.dim() > 1 else 0.5 + 0.1 * values)
    return [encoder.revision, *map(fingerprint, encoder(waves(1, 3, frames, size, size)))]


def test_every_built_in_encoder_has_a_case():
    assert {name.partition("/")[0] for name in CASES} == set(encoders.registry.built_in)


@pytest.mark.parametrize("name", [*CASES, "normalisation"])
def test_an_output_moves_only_with_its_revision(name):
    assert output_of(name) == pytest.approx(RECORDED[name], abs=2e-3)
