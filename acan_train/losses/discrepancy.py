"""Distances between the source's and the target's distributions."""

from typing import Any

import torch
from torch import Tensor

from acan_train.losses.precision import full_precision


def pixel_correlation_discrepancy(
    source_pcm: Tensor, target_pcm: Tensor, source_labels: Tensor, target_probs: Tensor
) -> Tensor:
    """PCD (Xu et al., 2024): `class_weighted_mmd` between two domains' pixel correlation matrices.

    Shapes: source_pcm (S, N, N), target_pcm (T, N, N), source_labels (S,), target_probs (T, classes).
    """
    return class_weighted_mmd(squared_distances(source_pcm, target_pcm), source_labels, target_probs)


@full_precision
def class_weighted_mmd(
    distances: Tensor,
    source_labels: Tensor,
    target_probs: Tensor,
    class_weights: Tensor | float = 1.0,
    self_pairs: bool = True,
) -> Tensor:
    """The sum over classes of w' K w, divided by the number of all classes.

    For class c, w weighs each source clip by 1[label = c] / count and each target clip by -p_c / sum(p_c). A class
    without a source clip adds nothing. K = exp(-d / (1 + mean d)): the 1, a uniform matrix's squared norm, stops the
    width from following the distances down, which would shrink all matrices to one.

    Without `self_pairs`, each clip's pair with itself is left out, and a class needs two clips on each side.

    Shapes: distances (S + T, S + T) from `squared_distances`, source_labels (S,), target_probs (T, classes).
    """
    kernel = torch.expm1(-distances / (1 + mean_distance(distances)))
    return (_mmd_by_class(kernel, source_labels, target_probs, self_pairs) * class_weights).mean()


@full_precision
def local_mmd(source: Tensor, target: Tensor, source_labels: Tensor, target_probs: Tensor) -> Tensor:
    """DSAN's LMMD (Zhu et al., 2021): `class_weighted_mmd` under the five kernels of `multi_kernel_mmd`.

    It is a mean over the classes that have a source clip. Shapes: source (S, D), target (T, D).
    """
    kernel = _five_kernels(squared_distances(source, target))
    classes = (1 / (source_labels[:, None] == source_labels).sum(1)).sum()  # `unique` would wait for a GPU.
    return _mmd_by_class(kernel, source_labels, target_probs).sum() / classes


@full_precision
def multi_kernel_mmd(source: Tensor, target: Tensor) -> Tensor:
    """MK-MMD (Long et al., 2015): mean K_ss + mean K_tt - 2 mean K_st, with K from `_five_kernels`.

    This is the biased estimate. Where each domain has its own BatchNorm statistics, the unbiased one is below 0 in
    nearly every batch, and so cannot be minimised. Shapes: source (S, D), target (T, D).
    """
    weights = torch.cat([side.new_full((len(side),), sign / len(side)) for side, sign in ((source, 1), (target, -1))])
    return weights @ _five_kernels(squared_distances(source, target)) @ weights


@full_precision
def correlation_alignment(source: Tensor, target: Tensor) -> Tensor:
    """Deep CORAL (Sun and Saenko, 2016): the squared Frobenius distance between covariances, over 4 D^2.

    Shapes: source (S, D), target (T, D).
    """
    return (_covariance(source) - _covariance(target)).square().mean() / 4


@full_precision
def pcm_norm_penalty(source_pcm: Tensor, target_pcm: Tensor, radius: float = 25.0, norm: str = "fro") -> Tensor:
    """ACAN's l2-norm ablation: the sum over both domains of (the mean of |M| - radius)^2. `norm` is fro or nuc.

    Shapes: source_pcm (S, N, N), target_pcm (T, N, N).
    """
    source, target = (torch.linalg.matrix_norm(pcm, norm).mean() for pcm in (source_pcm, target_pcm))
    return (source - radius) ** 2 + (target - radius) ** 2


@full_precision
def squared_distances(source: Tensor, target: Tensor) -> Tensor:
    """(S + T, S + T), between all samples of both domains. By the Gram matrix, so no (n, n, width) tensor exists."""
    rows = torch.cat([source.flatten(1), target.flatten(1)])
    # Nearly uniform attention makes the rows almost equal: without centring, rounding would swamp their differences.
    gram = _Gram.apply(rows.sub_(rows.detach().mean(0)))
    norms = gram.diagonal()
    return (norms[:, None] + norms - 2 * gram).clamp(min=0)


def mean_distance(distances: Tensor) -> Tensor:
    """Over the pairs of different samples, detached."""
    count = len(distances)
    return distances.detach().sum() / (count * count - count)


def _five_kernels(distances: Tensor) -> Tensor:
    """The sum over k in -2..2 of exp(-d / (2^k mean d)) - 1. The mean has a gradient, so shrinking gains nothing."""
    width = distances.sum() / (distances.numel() - len(distances))
    scaled = distances / torch.where(width > 0, width, 1)
    return torch.stack([torch.expm1(-scaled / 2.0**k) for k in range(-2, 3)]).sum(0)


def _mmd_by_class(kernel: Tensor, source_labels: Tensor, target_probs: Tensor, self_pairs: bool = True) -> Tensor:
    """`kernel` has its diagonal's value taken off. That gives the same result, and keeps the digits of tiny ones."""
    in_source = source_labels[:, None] == torch.arange(target_probs.shape[1], device=kernel.device)
    weights = torch.block_diag(_shares(in_source, kernel.dtype), _shares(target_probs.detach(), kernel.dtype))
    source, target = weights.chunk(2, dim=1)
    within, counts = (weights * (kernel @ weights)).sum(0).view(2, -1), in_source.any(0)
    if not self_pairs:
        of_other_pairs = 1 - weights.square().sum(0).view(2, -1)
        within, counts = within / of_other_pairs.clamp(min=1e-3), counts & (of_other_pairs > 1e-3).all(0)
    return (within.sum(0) - 2 * (source * (kernel @ target)).sum(0)) * counts


def _covariance(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(0)
    return centred.T @ centred / max(len(rows) - 1, 1)


def _shares(weights: Tensor, dtype: torch.dtype) -> Tensor:
    """Columns that sum to 1, even one whose probabilities have all underflowed."""
    weights = weights.to(dtype).clamp(min=torch.finfo(dtype).tiny)
    return weights / weights.sum(0)


class _Gram(torch.autograd.Function):
    """`rows @ rows.T`, with one pass over the long rows going back where autograd would make three."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        return rows @ rows.T

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        with torch.autocast(gradient.device.type, enabled=False):
            return (gradient + gradient.T) @ ctx.saved_tensors[0]
