"""What the toolkit expects of every registered method and encoder, as tests.

Run them on your own plugin with `pytest --pyargs acan_train.contract -k NAME`.
"""

from pathlib import Path
from typing import Any, cast

import pytest
import torch
from torch import Tensor

from acan_data.store.manifest import Colour
from acan_data.system.ownership import Outputs
from acan_train import encoders, methods, recipes
from acan_train.methods import Batch, Context, Method, Table, TableMethod, Tables
from acan_train.models.building import build_model, ready_on
from acan_train.models.model import Model
from acan_train.models.saving import load_model, save_model

CLASSES, VIDEOS = ["a", "b", "c"], 6

_TINY = {"num_hidden_layers": 2, "hidden_size": 24, "num_attention_heads": 2, "num_frames": 4, "image_size": 32}
_SHALLOW: dict[str, dict[str, Any]] = {  # Their further layers are more of the same.
    "hf": {"variant": "tiny", "architecture": {"model_type": "videomae", **_TINY}},
    "vjepa2": {"layer": 2},
    "vjepa2-ssv2": {"layer": 1},
}
_SMALL_CLIPS = {name: {"frames": 4, "size": 64} for name in ("i3d", "mfnet", "torchvision", "vjepa2", "vjepa2-ssv2")}
STEPPING = [name for name in methods.registry.names() if issubclass(methods.load(name), Method)]
every_method = pytest.mark.parametrize("name", methods.registry.names())
every_stepping_method = pytest.mark.parametrize("name", STEPPING)
every_encoder = pytest.mark.parametrize("name", encoders.registry.names())


def new_model(method: str, encoder: str = "small", **shape: int) -> Model:
    network = {"method": method, "encoder": encoder, "encoder_options": _SHALLOW.get(encoder, {}), "stride": 1}
    recipe = recipes.load(None, network, shape, {"encode_once": int(method not in STEPPING)}).for_training().network
    config = recipe.config_with(
        classes=CLASSES, test_clips=1, domain="any", colour=Colour(mean=(0.5,) * 3, std=(0.3,) * 3)
    )
    torch.manual_seed(0)
    model = build_model(config, [encoders.create(encoder, "none", **recipe.encoder_options)])
    if isinstance(model.method, Method):
        model.method.begin(VIDEOS, VIDEOS)
    return ready_on("cpu", model)


def new_method(name: str) -> Method:
    return cast(Method, new_model(name, frames=4, size=32).method.train())


def random_batch(method: Method) -> Batch:
    source, target = (
        torch.randn(views, method.clips, VIDEOS, 3, 4, 32, 32).squeeze((0, 1))
        for views in (method.source_views, method.target_views)
    )
    indices = torch.arange(VIDEOS)
    return Batch(source, indices % len(CLASSES), target if method.needs_target_clips else target[:0], indices, indices)


def one_step(method: Method) -> dict[str, Tensor]:
    batch, logged = random_batch(method), dict[str, Tensor]()
    contexts = [Context(0.5, lambda rows: rows, phase.name) for phase in method.phases]
    for context in contexts:
        terms = method.loss(batch, context)
        assert not terms.keys() & {*logged, "loss", "step", "learning_rate"}, "each term needs a name of its own"
        assert not context.measures.keys() & terms.keys(), "a measure cannot have a term's name"
        assert all(term.shape == () and term.isfinite() for term in terms.values())
        torch.stack(list(terms.values())).sum().backward()
        logged |= terms
    with torch.no_grad():
        method.after_step(contexts[-1])
    return logged


@every_stepping_method
@pytest.mark.parametrize("autocast", [False, True])
def test_a_method_gives_finite_terms_that_train_the_encoder(name: str, autocast: bool) -> None:
    method = new_method(name)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        one_step(method)
    assert all(parameter.grad.isfinite().all() for parameter in method.parameters() if parameter.grad is not None)
    assert any(parameter.grad is not None and parameter.grad.any() for parameter in method.encoder.parameters())


@every_stepping_method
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
    model = new_model(name, frames=4, size=32)
    if not isinstance(model.method, TableMethod):
        one_step(cast(Method, model.method.train()))
    else:
        with torch.no_grad():
            rows = model.from_pixels(_random_clips(model, 2 * VIDEOS)).movedim(-2, 0)[:, None]
            model.method.fit(Tables([Table(rows[:VIDEOS], torch.arange(VIDEOS) % len(CLASSES))], rows[VIDEOS:]))
    _check_saved_model(model.eval(), tmp_path)


@every_encoder
def test_an_encoder_has_the_widths_of_its_spec_and_learns_only_past_its_frozen_stages(name: str) -> None:
    encoder = encoders.create(name, "none", **_SHALLOW.get(name, {}))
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
    _check_saved_model(new_model("acan", name, **_SMALL_CLIPS.get(name, {})), tmp_path)


def _random_clips(model: Model, count: int) -> Tensor:
    shape = model.config.shape
    return torch.randint(256, (count, 3, shape.parts * shape.frames, shape.size, shape.size), dtype=torch.uint8)


def _check_saved_model(model: Model, folder: Path) -> None:
    model.method.drop_training_parts()
    save_model(model, "", folder, Outputs(folder))
    with torch.no_grad():
        logits = model(clips := _random_clips(model, 2))
        assert logits.shape == (2, len(CLASSES))
        torch.testing.assert_close(load_model(folder)(clips[:1]), logits[:1], rtol=1e-3, atol=1e-4)
