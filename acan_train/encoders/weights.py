"""Reading weight files without running their code, and loading them with nothing missing or left over."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from acan_data.errors import AcanError, explained, listing

HUB_REVISIONS = {
    "facebook/vjepa2-vitl-fpc16-256-ssv2": "4aa02df83918538fc21cfaf576382fa20e489a80",
    "facebook/vjepa2-vitl-fpc64-256": "b3c1679b7c34d3255ef3547f27c7b226aefab26f",
    "microsoft/xclip-base-patch16": "d6184e3fd8780d04c85d0f1eabe5f94bf44d98f6",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


@contextmanager
def fetching(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, httpx2.HTTPError) as error:
        raise AcanError(
            f"Cannot download the weights of {name}; pass a copy as --weights PATH. {explained(error)}"
        ) from None


def from_the_hub(repo_id: str, revision: str | None = None) -> Path:
    with fetching(repo_id):
        return Path(hf_hub_download(repo_id, "model.safetensors", revision=revision or HUB_REVISIONS[repo_id]))


def read_tensors(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise AcanError(f"The weights file {path} does not exist.")
    try:
        stored: Any = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        return {key.removeprefix("module."): value.data for key, value in stored.get("state_dict", stored).items()}
    except Exception as error:  # Unpickling fails in a dozen ways, and all mean the same to the user.
        raise AcanError(f"{path} is damaged, or holds more than tensors ({type(error).__name__}).") from None


def load_strictly(module: nn.Module, tensors: Mapping[str, Tensor], origin: str) -> None:
    expected = module.state_dict()
    # Checkpoints from before PyTorch 0.4.1 lack BatchNorm's counter, which changes no output.
    tensors = {key: value for key, value in expected.items() if key.endswith("num_batches_tracked")} | dict(tensors)
    problems = [f"{key} is missing" for key in expected if key not in tensors]
    for key, value in tensors.items():
        if key not in expected:
            problems.append(f"{key} is unexpected")
        elif value.shape != expected[key].shape:
            problems.append(f"{key} has shape {list(value.shape)}, not {list(expected[key].shape)}")
    if problems:
        raise AcanError(
            listing(f"{origin} does not fit {type(module).__name__} ({len(problems)} tensors):", problems[:5])
        )
    # A network on the meta device takes the tensors themselves, so they stay mapped from their file.
    is_blank = any(value.is_meta for value in expected.values())
    module.load_state_dict({key: value.to(expected[key].dtype) for key, value in tensors.items()}, assign=is_blank)


def digest(module: nn.Module) -> str:
    """SHA-256 of a module's tensors."""
    hashed = hashlib.sha256()
    for tensor in module.state_dict().values():
        hashed.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return hashed.hexdigest()
