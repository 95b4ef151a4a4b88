"""The one constructor of models. It decides whether a model reads pixels or stored features."""

from collections.abc import Sequence

import torch

from acan_train import encoders, methods
from acan_train.encoders import Encoder
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.encoders.weights import HUB_REVISIONS
from acan_train.features.adapter import Adapter
from acan_train.features.backbones import Backbones
from acan_train.models.config import ModelConfig, Published
from acan_train.models.inputs import Pixels, StoredFeatures
from acan_train.models.model import Model
from acan_train.models.settings import Backbone


def build_model(config: ModelConfig, networks: Sequence[Encoder]) -> Model:
    """New heads on `networks`, which are the encoders of `config.backbones`."""

    def method_on(encoder: Encoder | methods.Columns) -> methods.BaseMethod:
        return methods.create(config.method, encoder, len(config.classes), **config.method_options)

    if not config.frozen:
        return Model(config, Pixels(config, networks), method_on(networks[0]))
    frozen = Backbones(networks, config.backbones, config.exact, config.int8, config.tap)
    columns = methods.Columns(frozen.spec, frozen.emphasis())
    takes_steps = issubclass(config.method_class, methods.Method)
    method = method_on(Adapter(*columns, frozen.tap_grid, config.start == "ridge") if takes_steps else columns)
    return Model(config, StoredFeatures(config, frozen, method.needs_tap), method)


def new_model(config: ModelConfig, backbones: Sequence[Backbone], device: str | torch.device) -> Model:
    """A model to be trained, whose encoders have the weights that `backbones` name."""
    networks = [encoders.create(each.encoder, each.weights, **each.encoder_options) for each in backbones]
    model = ready_on(device, build_model(config, networks))
    published = {
        number: Published(repo_id=network.repo_id, revision=HUB_REVISIONS[network.repo_id], sha256=sha256)
        for number, (network, sha256) in enumerate(zip(networks, model.inputs.digests, strict=False))
        if network.repo_id in HUB_REVISIONS and backbones[number].weights == "pretrained"
    }
    model.config = config.model_copy(update={"published": published})
    return model


def ready_on(device: str | torch.device, model: Model) -> Model:
    prepare_convolutions(model, device)
    return model.to(device).eval()
