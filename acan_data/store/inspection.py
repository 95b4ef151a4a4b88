"""Seeing what a dataset holds."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from PIL.PngImagePlugin import PngInfo
from rich.table import Table
from rich.text import Text

from acan_data.store.dataset import Dataset, Split
from acan_data.store.manifest import UNLABELLED, Manifest
from acan_data.system.files import atomic_writer
from acan_data.system.ownership import refuse_to_replace, require_writable
from acan_data.video.decode import decode_frames
from acan_data.video.display import brightened

_TILE, _TILES_A_DOMAIN, _GAP, _MARGIN, _HEADING = (160, 120), 3, 12, 130, 28
_MOST_ROWS = 60


def count_table(manifest: Manifest) -> Table:
    splits = list(manifest.splits())
    table = Table("class")
    for domain, name, _ in splits:
        table.add_column(Text(f"{domain}\n{name}"), justify="right")
    for label, class_name in enumerate(manifest.classes):
        table.add_row(Text(class_name), *(str(summary.class_clips[label]) for *_, summary in splits))
    table.add_section()
    table.add_row("unlabelled", *(str(summary.clips - summary.labelled) for *_, summary in splits))
    table.add_row("all", *(str(summary.clips) for *_, summary in splits))
    table.add_row("re-encoded", *(str(summary.reencoded) for *_, summary in splits))
    return table


def colour_table(manifest: Manifest) -> Table:
    table = Table("domain", "RGB mean", "RGB std")
    for name, domain in manifest.domains.items():
        table.add_row(
            Text(name), *(" ".join(f"{v:.4f}" for v in rgb) for rgb in (domain.colour.mean, domain.colour.std))
        )
    return table


def write_contact_sheet(dataset: Dataset, path: Path) -> None:
    """A row for each class and a block for each domain, showing the middle frames of some clips, brightened."""
    splits = [dataset.split(name, next(iter(domain.splits))) for name, domain in dataset.manifest.domains.items()]
    labels = sorted({entry.label for split in splits for entry in split.entries})[:_MOST_ROWS]
    block, row_height = _TILE[0] * _TILES_A_DOMAIN + _GAP, _TILE[1] + 4
    sheet = Image.new("RGB", (_MARGIN + block * len(splits), _HEADING + row_height * len(labels)), "white")
    draw = ImageDraw.Draw(sheet)
    for row, label in enumerate(labels):
        name = "unlabelled" if label == UNLABELLED else f"{label} {dataset.manifest.classes[label]}"
        draw.text((6, _HEADING + row * row_height + _TILE[1] // 2), name, "black", font_size=14)
    for column, split in enumerate(splits):
        left = _MARGIN + column * block
        draw.text((left, 5), f"{split.domain} ({split.name}), dark frames brightened", "black", font_size=16)
        for row, label in enumerate(labels):
            members = [index for index, entry in enumerate(split.entries) if entry.label == label]
            for place, index in enumerate(members[:_TILES_A_DOMAIN]):
                sheet.paste(_tile(split, index), (left + place * _TILE[0], _HEADING + row * row_height))
    signature = PngInfo()
    signature.add_text("Software", _signature(sheet))
    claim_sheet(path)
    with atomic_writer(path) as file:
        sheet.save(file, "PNG", pnginfo=signature)


def claim_sheet(path: Path) -> None:
    """A sheet carries the digest of its own pixels, which proves it ours and unedited without a file beside it."""
    require_writable(path.parent)
    with suppress(OSError), Image.open(path, formats=["PNG"]) as earlier:
        if earlier.info.get("Software") == _signature(earlier) and not path.is_symlink():
            return
    refuse_to_replace([path] if os.path.lexists(path) else [])


def _signature(sheet: Image.Image) -> str:
    return f"acan {hashlib.sha256(sheet.tobytes()).hexdigest()}"


def _tile(split: Split, index: int) -> Image.Image:
    frame: np.ndarray = decode_frames(split.read(index), [split.entries[index].frames // 2])[0]
    return ImageOps.fit(Image.fromarray(brightened(frame)), (_TILE[0] - 2, _TILE[1]))
