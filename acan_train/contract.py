"""What the toolkit expects of every registered method and encoder, as tests.

Run them on your own plugin with `pytest --pyargs acan_train.contract -k NAME`.
"""

from pathlib import Path

import pytest
import torch
from torch import Tensor

from acan_data.store.manifest import Colour
from acan_data.system.files import write_atomically
from acan_train import encoders, methods
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.methods import Batch, Context, Method
from acan_train.models.model import Model, ModelConfig, load_model

CLASSES = ["a", "b", "c"]

every_method = pytest.mark.parametrize("name", methods.registry.names())
every_encoder = pytest.mark.parametrize("name", encoders.registry.names())


def new_method(name: str, encoder: str = "small") -> Method:
    torch.manual_seed(0)
    method = methods.create(name, encoders.create(encoder, "none"), len(CLASSES))
    prepare_convolutions(method)
    return method


def random_batch(method: Method) -> Batch:
    source, target = torch.randn(2, 6, 3, 4, 32, 32)
    return Batch(source, torch.arange(6) % len(CLASSES), target if method.needs_target_clips else target[:0])


def one_step(method: Method) -> dict[str, Tensor]:
    batch, logged = random_batch(method), dict[str, Tensor]()
    for phase in method.phases:
        context = Context(0.5, lambda rows: rows, phase.name)
        terms = method.loss(batch, context)
        assert not terms.keys() & {*logged, "loss", "step", "learning_rate"}, "each term needs a name of its own"
        assert not context.measures.keys() & terms.keys(), "a measure cannot have a term's name"
        assert all(term.shape == () and term.isfinite() for term in terms.values())
        torch.stack(list(terms.values())).sum().backward()
        logged |= terms
    with torch.no_grad():
        method.after_step(context)
    return logged


@every_method
@pytest.mark.parametrize("autocast", [False, True])
def test_a_method_gives_finite_terms_that_train_the_encoder(name: str, autocast: bool) -> None:
    method = new_method(name)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        one_step(method)
    assert all(parameter.grad.isfinite().all() for parameter in method.parameters() if parameter.grad is not None)
    assert any(parameter.grad is not None and parameter.grad.any() for parameter in method.encoder.parameters())


@every_method
def test_a_method_keeps_all_its_state_in_its_state_dict(name: str) -> None:
    """Or a resumed run would differ from one that never stopped."""
    method, resumed = new_method(name), new_method(name)
    one_step(method)
    resumed.load_state_dict(method.state_dict())
    results = []
    for either in (method, resumed):
        torch.manual_seed(1)
        results.append(one_step(either))
    torch.testing.assert_close(*results, rtol=0, atol=0)


@every_method
def test_a_method_predicts_each_clip_on_its_own_and_the_same_once_saved(name: str, tmp_path: Path) -> None:
    method = new_method(name)
    one_step(method)
    _check_saved_model(method, name, "small", 4, 32, tmp_path)


@every_encoder
def test_an_encoder_has_the_widths_of_its_spec_and_learns_only_past_its_frozen_stages(name: str) -> None:
    encoder = encoders.create(name, "none")
    encoder.freeze(1)
    spec = encoder.spec
    features = encoder(torch.randn(1, 3, spec.frames, spec.size, spec.size))
    assert features.pooled.shape == (1, spec.pooled_width)
    assert (features.tap.shape[:2], features.tap.dim()) == ((1, spec.tap_width), 5)
    (features.pooled.square().sum() + features.tap.sum()).backward()
    assert all(parameter.grad is None for parameter in encoder.stages()[0])
    assert all(any(parameter.grad is not None for parameter in stage) for stage in encoder.stages()[1:])


@every_encoder
def test_an_encoder_carries_acan_and_predicts_the_same_once_saved(name: str, tmp_path: Path) -> None:
    method = new_method("acan", name)
    _check_saved_model(method, "acan", name, method.encoder.spec.frames, method.encoder.spec.size, tmp_path)


def _check_saved_model(method: Method, name: str, encoder: str, frames: int, size: int, folder: Path) -> None:
    method.drop_training_parts()
    config = ModelConfig(
        classes=CLASSES,
        method=name,
        method_options=method.config.model_dump(mode="json"),
        encoder=encoder,
        encoder_options=method.encoder.config.model_dump(mode="json"),
        frames=frames,
        size=size,
        stride=1,
        test_clips=1,
        domain="any",
        colour=Colour(mean=(0.5, 0.5, 0.5), std=(0.3, 0.3, 0.3)),
        batchnorm_statistics="training",
    )
    model, clips = Model(config, method), torch.randint(256, (2, 3, frames, size, size), dtype=torch.uint8)
    for file, content in model.files(card="").items():
        write_atomically(folder / file, content)
    with torch.no_grad():
        logits = model(clips)
        assert logits.shape == (2, len(CLASSES))
        torch.testing.assert_close(load_model(folder)(clips[:1]), logits[:1], rtol=1e-3, atol=1e-4)
