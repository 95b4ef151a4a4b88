"""Telling features in other units from those of another domain."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

_FEWEST_ROWS = 20
_LIMITS, _LIMITS_IF_SCALED = (30, 10), (3, 1.8)
"""Of the columns' median shift, in the source's standard deviations, and of the factor between their spreads."""


class Units(NamedTuple):
    """What the columns of the source's features are like."""

    centre: Tensor
    spread: Tensor
    is_scaled: bool
    """Every column is exactly centred, or lies exactly in [0, 1], as only a scaler leaves them."""
    has_unit_rows: bool

    @classmethod
    def of(cls, rows: Tensor) -> Self:
        centre, spread = rows.mean(0), rows.std(0, correction=0)
        is_centred = (centre.abs() <= 1e-3 * spread).all()
        spans_0_to_1 = torch.cat([rows.amin(0), rows.amax(0)[spread > 0] - 1]).abs().max() < 1e-5
        return cls(centre, spread, bool(is_centred or spans_0_to_1), _has_unit_rows(rows))

    def mismatch(self, rows: Tensor) -> str | None:
        """In words, why these rows cannot be in the same units. None if they may be."""
        if self.has_unit_rows and not _has_unit_rows(rows):
            return "the source's rows have length 1, and these do not"
        most_shift, most_factor = _LIMITS_IF_SCALED if self.is_scaled else _LIMITS
        varies = self.spread > 0
        standard = (rows - self.centre)[:, varies] / self.spread[varies]
        if (shift := standard.mean(0).abs().median()) > most_shift:
            return f"their columns lie {shift:.0f} standard deviations away"
        factor = standard.std(0, correction=0).median()
        if len(rows) >= _FEWEST_ROWS and factor > 0 and max(factor, 1 / factor) > most_factor:
            return f"their columns vary {factor:.2g} times as much"
        return None


def _has_unit_rows(rows: Tensor) -> bool:
    return rows.shape[1] > 1 and torch.allclose(rows.norm(dim=1), rows.new_ones(()), atol=1e-3)
