"""The video models of the transformers library, each with its own frames, size and normalisation."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from acan_data.errors import AcanError, listing
from acan_data.system import hub
from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.credits import credit_for
from acan_train.encoders.weights import fetching, read_tensors
from acan_train.plugins.options import Options

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NO_DOWNLOAD_OR_CODE: Any = {"local_files_only": True, "trust_remote_code": False}
_NOT_OF_THE_NETWORK = {
    "architectures",
    "auto_map",
    "dtype",
    "torch_dtype",
    "id2label",
    "label2id",
    "transformers_version",
}


class TransformersOptions(Options):
    variant: str
    """A repository on the Hub, or a folder that `save_pretrained` wrote."""
    architecture: dict[str, Any] | None = None
    image_mean: tuple[float, float, float] | None = None
    image_std: tuple[float, float, float] | None = None
    """These three are read from the repository once. A saved model holds them, and so needs no repository."""


def _videomae(model: Any, videos: Tensor) -> tuple[Tensor, Tensor]:
    tokens = model(videos).last_hidden_state
    return tokens.mean(1), tokens


def _vjepa2(model: Any, videos: Tensor) -> tuple[Tensor, Tensor]:
    tokens = model(videos, skip_predictor=True).last_hidden_state
    return tokens.mean(1), tokens


def _timesformer(model: Any, videos: Tensor) -> tuple[Tensor, Tensor]:
    tokens = model(videos).last_hidden_state
    if model.config.attention_type == "space_only":  # Each frame on its own: a class token, then its patches.
        frames = tokens.unflatten(0, (-1, videos.shape[1]))
        return frames[:, :, 0].mean(1), frames[:, :, 1:].flatten(1, 2)
    # One class token, then each patch's frames together.
    return tokens[:, 0], tokens[:, 1:].unflatten(1, (-1, videos.shape[1])).transpose(1, 2).flatten(1, 2)


def _xclip(model: Any, videos: Tensor) -> tuple[Tensor, Tensor]:
    frames = model.vision_model(videos.flatten(0, 1))
    summaries = model.visual_projection(frames.pooler_output).unflatten(0, (-1, videos.shape[1]))
    patches = frames.last_hidden_state[:, 1:].unflatten(0, (-1, videos.shape[1]))
    return model.mit(summaries).pooler_output, patches.flatten(1, 2)


@dataclass(frozen=True)
class Family:
    encode: Callable[[Any, Tensor], tuple[Tensor, Tensor]]
    """From (B, T, 3, H, W) videos to pooled features, and tokens in the order of time, height and width."""
    unused: tuple[str, ...] = ()


_FAMILIES = {
    "timesformer": Family(_timesformer),
    "videomae": Family(_videomae),
    "vjepa2": Family(_vjepa2, ("predictor",)),
    "xclip": Family(
        _xclip,
        (
            "text_model",
            "text_projection",
            "logit_scale",
            "prompts_generator",
            "prompts_visual_layernorm",
            "prompts_visual_projection",
        ),
    ),
}


class TransformersModel(Encoder):
    Config = TransformersOptions
    config: TransformersOptions
    recipe = "default"
    is_wholly_published = True

    def __init__(self, config: TransformersOptions) -> None:
        if not find_spec("transformers"):
            raise AcanError("--encoder hf/... needs transformers. In the clone, run: pip install '.[transformers]'")
        from transformers import AutoConfig, AutoModel
        from transformers.initialization import no_init_weights

        super().__init__(config := config if config.architecture else _described(config))
        architecture = _plain(config.architecture or {})
        if (kind := architecture.get("model_type")) not in _FAMILIES:
            raise AcanError(f"{config.variant} is a model of type {kind}. acan can read: {', '.join(_FAMILIES)}.")
        # Some of its tensors are in no checkpoint, so it cannot be built on the meta device.
        with no_init_weights() if torch.get_default_device().type == "meta" else nullcontext(), torch.device("cpu"):
            self.model = AutoModel.from_config(AutoConfig.for_model(**architecture), dtype=torch.float32)
        self.family, vision = _FAMILIES[kind], getattr(self.model.config, "vision_config", self.model.config)
        for name in self.family.unused:
            delattr(self.model, name)
        self.patch = vision.patch_size
        frames, size = (
            (vision.frames_per_clip, vision.crop_size) if kind == "vjepa2" else (vision.num_frames, vision.image_size)
        )
        width = getattr(self.model.config, "projection_dim", vision.hidden_size)
        mean, std = config.image_mean or _IMAGENET[0], config.image_std or _IMAGENET[1]
        self.credit = credit_for(config.variant.partition("@")[0])
        origin = f"{Path(config.variant).name}, through transformers."
        self.spec = Spec(width, vision.hidden_size, mean, std, frames, size, origin)

    def forward(self, clips: Tensor) -> Features:
        pooled, tokens = self.family.encode(self.model, clips.transpose(1, 2).contiguous())
        return Features(pooled, tokens.mT.unflatten(2, (-1, *(side // self.patch for side in clips.shape[3:]))))

    def load_pretrained(self) -> None:
        name, revision = (
            (self.config.variant, "") if Path(self.config.variant).is_dir() else self.config.variant.partition("@")[::2]
        )
        with fetching(name):
            self._load(name, name, revision=revision or None)

    def load_file(self, path: Path) -> None:
        self._load(str(path), None, state_dict=read_tensors(path))

    def _load(self, origin: str, *place: str | None, **options: Any) -> None:
        """Through transformers, which knows the names that each of its models' tensors have had."""
        published, report = type(self.model).from_pretrained(
            *place,
            **options,
            config=self.model.config,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # They are named below.
            use_kernels=False,  # Only its weights are wanted, and this would fetch code from the Hub.
        )
        own = self.model.state_dict()
        unfilled = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        if lacking := sorted(own.keys() & unfilled):
            raise AcanError(
                listing(f"{origin} lacks {len(lacking)} of the model's tensors, or their shapes:", lacking[:5])
            )
        self.model.load_state_dict({key: value for key, value in published.state_dict().items() if key in own})

    def stages(self) -> list[list[nn.Parameter]]:
        """The embeddings, each layer, and whatever follows the layers."""
        layers = next(module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        first = [parameter for key, parameter in self.model.named_parameters() if "embeddings." in key]
        stages = [first, *(list(layer.parameters()) for layer in layers)]
        placed = {parameter for stage in stages for parameter in stage}
        stages[-1] += [parameter for parameter in self.model.parameters() if parameter not in placed]
        return stages


def _described(config: TransformersOptions) -> TransformersOptions:
    from transformers import AutoConfig

    name = config.variant
    folder = hub.download(name, "model", ["*config.json"]).folder if hub.is_reference(name) else Path(name)
    try:
        architecture = AutoConfig.from_pretrained(folder.absolute(), **_NO_DOWNLOAD_OR_CODE).to_diff_dict()
    except (OSError, ValueError) as error:
        raise AcanError(f"Cannot read {name}. Name a model as hf/OWNER/NAME, or as hf/FOLDER. ({error})") from None
    mean, std = _colours_of(folder)
    return TransformersOptions(
        variant=name,
        architecture=_plain(architecture),
        image_mean=config.image_mean or mean,
        image_std=config.image_std or std,
    )


def _colours_of(folder: Path) -> tuple[Any, Any]:
    """The mean and the deviation that the model's processor normalises by. Without one, ImageNet's."""
    from transformers import AutoImageProcessor, AutoVideoProcessor

    loaders: Any = AutoVideoProcessor, AutoImageProcessor
    for loader in loaders:
        with suppress(OSError, ValueError):  # The model has no processor of this kind.
            processor = loader.from_pretrained(folder, **_NO_DOWNLOAD_OR_CODE)
            colours = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
            return tuple(np.broadcast_to(each, 3).tolist() for each in colours)
    return _IMAGENET


def _plain(architecture: dict[str, Any]) -> dict[str, Any]:
    """Without labels, and without the keys by which a config can ask for code to be fetched."""
    return {
        key: _plain(value) if isinstance(value, dict) else value
        for key, value in architecture.items()
        if not (key.startswith("_") or key.endswith("_implementation") or key in _NOT_OF_THE_NETWORK)
    }
