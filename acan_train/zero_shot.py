"""X-CLIP's guesses at the target's classes, from their names alone."""

import hashlib
import logging
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from tqdm import tqdm
from transformers import AutoTokenizer, XCLIPModel

from acan_data.dataset import Split
from acan_data.files import write_atomically
from acan_data.loading.clips import Clips
from acan_data.loading.views import ClipShape
from acan_data.loading.workers import prefetch
from acan_data.manifest import Colour
from acan_train import processes
from acan_train.encoders import Spec, xclip
from acan_train.encoders.weights import fetching
from acan_train.methods.base import TrainingData
from acan_train.normalisation import Normaliser

log = logging.getLogger(__name__)

REPO_ID = "microsoft/xclip-base-patch32"
_WHOLE_VIDEO = ClipShape(xclip.FRAMES, xclip.SIZE, stride=10**6)
_SOURCE_CLIPS_CHECKED = 48


def zero_shot_logits(data: TrainingData) -> Tensor | None:
    """(target clips, classes), or None where the names tell X-CLIP nothing, as "class_3" or "defect B" would."""
    sample = replace(data.source, entries=data.source.entries[:_SOURCE_CLIPS_CHECKED])
    labels = [entry.label for entry in sample.entries]
    right = int((_cached_logits(sample, data.source_colour, data).argmax(1) == torch.tensor(labels)).sum())
    by_luck = max(Counter(labels).values())
    trusted = right > by_luck + by_luck**0.5
    verdict = "it teaches too" if trusted else "that is no better than luck, so it does not teach"
    log.info("From the class names, X-CLIP gets %d of %d source clips right: %s.", right, len(labels), verdict)
    return _cached_logits(data.target, data.target_colour, data) if trusted else None


def as_words(class_name: str) -> str:
    """`kick_ball` and `KickBall` to "kick ball"."""
    return re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z])", " ", class_name).lower()


def _cached_logits(split: Split, colour: Colour, data: TrainingData) -> Tensor:
    compute = partial(_logits, split, colour, data)
    if data.cache is None:
        return compute()
    inputs = (REPO_ID, data.source.classes, colour, [entry.crc32 for entry in split.entries])
    path: Path = data.cache / f"zero-shot-{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]}.safetensors"
    logits = processes.from_main(lambda: safetensors.torch.load_file(path)["logits"] if path.exists() else None)
    if logits is None:
        logits = compute()
        write_atomically(path, safetensors.torch.save({"logits": logits}))
    return logits


@torch.no_grad()
def _logits(split: Split, colour: Colour, data: TrainingData) -> Tensor:
    with fetching(REPO_ID):
        model = XCLIPModel.from_pretrained(REPO_ID, use_safetensors=True)
        tokenizer = AutoTokenizer.from_pretrained(REPO_ID)
    names = [as_words(name) for name in data.source.classes]
    text = tokenizer(names, padding=True, truncation=True, return_tensors="pt").to(data.device)
    normalise = Normaliser(colour, Spec(0, 0, xclip.MEAN, xclip.STD))
    modules = torch.nn.ModuleList([model, normalise]).to(data.device).eval()
    mine = range(processes.rank(), len(split), processes.world_size())
    views = prefetch(partial(Clips(split, _WHOLE_VIDEO).for_scoring, count=1), mine, data.workers)
    shown = tqdm(views, f"Zero-shot on {split.domain}", len(mine), unit="video", disable=processes.rank() > 0)
    rows = [
        modules[0](**text, pixel_values=normalise(view).transpose(1, 2)).logits_per_video[0].float().cpu()
        for view in shown
    ]
    return torch.stack(processes.interleave(rows))
