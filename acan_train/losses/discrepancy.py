"""Distances between the source's and the target's distributions."""

from typing import Any

import torch
from torch import Tensor

from acan_train.losses.precision import full_precision


@full_precision
def pixel_correlation_discrepancy(
    source_pcm: Tensor, target_pcm: Tensor, source_labels: Tensor, target_probs: Tensor
) -> Tensor:
    """PCD (Xu et al., 2024): a class-weighted MMD between two domains' pixel correlation matrices.

    For class c, w weighs each source clip by 1[label = c] / count and each target clip by -p_c / sum(p_c), and the
    class's term is w' K w. PCD is the mean over the classes found both among the source's labels and among the
    target's top predictions, and 0 if there are none.

    Shapes: source_pcm (S, N, N), target_pcm (T, N, N), source_labels (S,), target_probs (T, classes).
    """
    kernel = _gaussian_kernels(source_pcm, target_pcm)
    classes = torch.arange(target_probs.shape[1], device=kernel.device)
    in_source = source_labels[:, None] == classes
    shared = in_source.any(0) & (target_probs.argmax(1, keepdim=True) == classes).any(0)
    weights = torch.cat([_shares(in_source.to(kernel.dtype)), -_shares(target_probs.detach().to(kernel.dtype))])
    terms = (weights * (kernel @ weights)).sum(0)
    return (terms * shared).sum() / shared.sum().clamp(min=1)


@full_precision
def multi_kernel_mmd(source: Tensor, target: Tensor) -> Tensor:
    """MK-MMD (Long et al., 2015): mean K_ss + mean K_tt - 2 mean K_st, with PCD's five Gaussian kernels.

    Shapes: source (S, D), target (T, D).
    """
    kernel, count = _gaussian_kernels(source, target), len(source)
    return kernel[:count, :count].mean() + kernel[count:, count:].mean() - 2 * kernel[:count, count:].mean()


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


def _covariance(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(0)
    return centred.T @ centred / max(len(rows) - 1, 1)


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(0).clamp(min=1e-12)


def _gaussian_kernels(source: Tensor, target: Tensor) -> Tensor:
    """K = sum over k in -2..2 of exp(-d / (b 2^k)), for squared distances d with mean b between all samples."""
    distances = _squared_distances(torch.cat([source.flatten(1), target.flatten(1)]))
    count = len(distances)
    bandwidth = distances.detach().sum() / (count * count - count)
    scaled = distances / torch.where(bandwidth > 0, bandwidth, 1)
    return torch.stack([torch.exp(-scaled / 2.0**k) for k in range(-2, 3)]).sum(0)


def _squared_distances(rows: Tensor) -> Tensor:
    """From the Gram matrix, so that no (n, n, width) tensor exists. Overwrites `rows`."""
    # Nearly uniform attention makes the rows almost equal: without centring, rounding would swamp their differences.
    rows = rows.sub_(rows.detach().mean(0))
    gram = _Gram.apply(rows)
    norms = gram.diagonal()
    return (norms[:, None] + norms - 2 * gram).clamp(min=0)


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
