"""A dataset's README: the header that `load_dataset` reads, then its card from `dataset_cards/`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from acan_data.store.manifest import Manifest
from acan_data.system import markdown

_PACKAGE = Path(__file__).parents[1]
# The wheel carries the cards inside the package; a checkout has them at its top.
_CARDS = _PACKAGE / "dataset_cards" if (_PACKAGE / "dataset_cards").exists() else _PACKAGE.parent / "dataset_cards"


def dataset_card(manifest: Manifest, facts: Mapping[str, Any]) -> str:
    header = {
        "task_categories": ["video-classification"],
        "tags": ["acan", "domain-adaptation", "webdataset"],
        "configs": [_config(manifest, domain) for domain in manifest.domains],
        "dataset_info": [{"config_name": domain, "features": _features(manifest)} for domain in manifest.domains],
    }
    body = markdown.templates(_CARDS).get_template(f"{manifest.kind}.md").render(manifest=manifest, **facts)
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n\n{body}"


def _config(manifest: Manifest, domain: str) -> dict[str, Any]:
    return {
        "config_name": domain,
        # `datasets` caches by this header, not by the shards: without the checksum a rebuild would return old rows.
        "description": f"Content checksum {manifest.checksum}",
        "data_files": [
            {"split": split, "path": f"{domain}/{split}/*.tar"} for split in manifest.domains[domain].splits
        ],
    }


def _features(manifest: Manifest) -> list[dict[str, Any]]:
    details = {"name": "string", "frames": "int32", "height": "int32", "width": "int32", "reencoded": "bool"}
    details |= {"start": "float64", "stop": "float64"}
    return [
        # Decoding would need torchcodec and the system's FFmpeg.
        {"name": "mp4", "dtype": {"video": {"decode": False}}},
        {"name": "cls", "dtype": {"class_label": {"names": {str(i): name for i, name in enumerate(manifest.classes)}}}},
        {"name": "json", "struct": [{"name": name, "dtype": dtype} for name, dtype in details.items()]},
        {"name": "__key__", "dtype": "string"},
        {"name": "__url__", "dtype": "string"},
    ]
