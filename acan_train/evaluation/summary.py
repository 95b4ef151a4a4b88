"""A run's result in words."""

from collections.abc import Mapping
from typing import Any


def describe_score(scores: Mapping[str, Any], prefix: str = "") -> str:
    top1, (low, high), by_class, videos, split = (
        scores[prefix + name] for name in ("top1", "top1_interval", "mean_class_accuracy", "videos", "split")
    )
    partial = f" of a partial dataset ({'; '.join(scores['partial'])})" if scores["partial"] else ""
    present, classes = len(scores[prefix + "class_accuracy"]), len(scores[prefix + "confusion"])
    coverage = f", which show only {present} of the {classes} classes" if present < classes else ""
    return (
        f"top-1 {top1:.1f}% (95% interval {low:.1f} to {high:.1f}), "
        f"mean class accuracy {by_class:.1f}%, on {videos} {split} videos{partial}{coverage}"
    )


def describe_run(metrics: Mapping[str, Any]) -> str:
    heading = f"{metrics['method']}, {metrics['source']} to {metrics['target']}"
    if metrics["uses_target_labels"]:
        heading += " (trained on the target's labels)"
    elif metrics["method"] == "source-only":
        heading += f" ({_taken_from_the_target(metrics)})"
    if metrics["selection"] == "oracle":
        heading += " (oracle: chosen by the labels it is scored on)"
    scored = metrics["target_top1"] is not None
    result = describe_score(metrics, "target_") if scored else "no score, because the target has no labelled test split"
    warnings = (metrics.get(f"{kind}_warning") for kind in ("collapse", "mixed_code"))
    return f"{heading}: {result}." + "".join(f" Warning: {warning}" for warning in warnings if warning)


def _taken_from_the_target(metrics: Mapping[str, Any]) -> str:
    """Source-only's name hides that statistics adapt it too."""
    used = {
        "colour": metrics["normalisation"]["domain"] == metrics["target"],
        "BatchNorm": metrics["batchnorm_statistics"] == "target",
    }
    kinds = " and ".join(kind for kind in used if used[kind])
    return f"with the target's {kinds} statistics" if kinds else "no adaptation"
