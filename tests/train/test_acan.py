import pytest
import torch

from acan_data.store.manifest import Colour
from acan_train import encoders
from acan_train.encoders.normalisation import normalise
from acan_train.learning.settings import OptimizerConfig
from acan_train.learning.stepper import learning_rate
from acan_train.methods.heads import Correlation, Discriminator


def test_the_correlation_module_matches_its_definition():
    torch.manual_seed(0)
    module, tap = Correlation(8), torch.randn(2, 8, 2, 3, 3)
    theta, phi, g = (
        torch.conv3d(tap, layer.weight[..., None, None, None], layer.bias).flatten(2)
        for layer in (module.theta, module.phi, module.g)
    )
    pcm = (theta.mT @ phi / 4**0.5).softmax(-1)
    torch.testing.assert_close(module(tap), ((pcm @ g.mT).mean(1), pcm))
    with torch.autocast("cpu", torch.bfloat16):
        assert module(tap)[1].dtype == torch.float32


def test_a_step_helps_the_discriminator_and_moves_the_features_against_it():
    torch.manual_seed(0)
    discriminator, features = Discriminator(4), torch.randn(2, 5, 4, requires_grad=True)
    before = discriminator.loss(*features)
    before.backward()
    assert discriminator.loss(*(features - 0.1 * features.grad)) > before
    torch.optim.SGD(discriminator.parameters(), 0.01).step()
    assert discriminator.loss(*features) < before


def test_the_default_schedule_is_the_papers():
    rates = [learning_rate(OptimizerConfig(), epoch * 7, 50 * 7) for epoch in range(50)]
    assert rates == pytest.approx([5e-3] * 20 + [5e-4] * 15 + [5e-5] * 15)


def test_ordinary_video_gets_mfnets_own_normalisation_and_dark_video_is_mapped_onto_it():
    spec, clips = encoders.registry.load("mfnet").spec, torch.randint(0, 50, (1, 3, 2, 4, 4), dtype=torch.uint8)
    ordinary = Colour(mean=(0.45,) * 3, std=(0.225,) * 3)
    dark = Colour(mean=(0.09,) * 3, std=(0.045,) * 3)
    torch.testing.assert_close(
        normalise(clips, ordinary, spec), (clips - torch.tensor([124, 117, 104]).view(3, 1, 1, 1)) * 0.0167
    )
    torch.testing.assert_close(normalise(clips, dark, spec), normalise(clips * 5, ordinary, spec))
