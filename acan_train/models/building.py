"""The one constructor of models. It decides whether a model reads pixels or stored features."""

from collections.abc import Sequence

import torch

from acan_train import methods
from acan_train.encoders import Encoder
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.features.adapter import Adapter, Rows
from acan_train.features.backbones import Backbones
from acan_train.models.config import ModelConfig
from acan_train.models.frozen import FrozenModel
from acan_train.models.model import Model


def build_model(config: ModelConfig, networks: Sequence[Encoder]) -> Model:
    """New heads on `networks`, which are the encoders of `config.backbones`."""

    def method_on(encoder: Encoder) -> methods.BaseMethod:
        return methods.create(config.method, encoder, len(config.classes), **config.method_options)

    if not config.frozen:
        return Model(config, method_on(networks[0]))
    frozen = Backbones(networks, config.backbones, config.exact, config.int8)
    kind = Rows if issubclass(config.method_class, methods.TableMethod) else Adapter
    encoder = kind(frozen.spec, frozen.emphasis(), lambda: frozen.blanks[0].tap.shape[2:])
    return FrozenModel(config, method_on(encoder), frozen)


def ready_on(device: str | torch.device, model: Model) -> Model:
    prepare_convolutions(model, device)
    return model.to(device).eval()
