"""The default's head and its adaptation as a scikit-learn classifier, for features of your own."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from acan_train.adaptation.mix import shares_of
from acan_train.adaptation.self_training import self_train_on
from acan_train.encoders import Spec
from acan_train.features.adapter import Rows
from acan_train.methods import Table, Tables
from acan_train.methods.ridge import Ridge, RidgeConfig


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):
    """Ridge regression on the source, then self-training on the unlabelled target.

    `target_mix` is `"unknown"`, `"even"`, or a rough share for each class. `feature_weights` say how much each
    column counts once all are standardised; by default, all count alike.
    """

    def __init__(
        self,
        penalties: Sequence[float] = RidgeConfig().penalties,
        target_mix: str | Mapping[Any, float] = "unknown",
        feature_weights: ArrayLike | None = None,
    ) -> None:
        self.penalties, self.target_mix, self.feature_weights = penalties, target_mix, feature_weights

    def fit(self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None) -> Self:
        """Learn from the source's rows `X` and their labels `y`. If `X_target` is given, also adapt to it."""
        source, classes = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(classes)
        self.classes_, labels = np.unique(classes, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class. It needs two or more.")
        rows, width = _tensor(source)[:, None], source.shape[1]
        weights = _tensor(np.broadcast_to(1 if self.feature_weights is None else self.feature_weights, width))
        encoder = Rows(Spec(width, 1), weights / weights.square().mean().sqrt())
        self.ridge_ = Ridge(encoder, len(self.classes_), RidgeConfig(penalties=tuple(self.penalties)))
        self.ridge_.fit(Tables([Table(rows, torch.tensor(labels))], rows))
        return self if X_target is None else self.adapt(X_target)

    def adapt(self, X_target: ArrayLike, labels: Mapping[int, Any] | None = None) -> Self:
        """Adapt to these rows, starting again from the source. `labels` maps the numbers of a few rows to classes."""
        rows, classes = self._rows(X_target), self.classes_.tolist()
        if strangers := [name for name in (labels or {}).values() if name not in classes]:
            raise ValueError(f"The label {strangers[0]!r} is not one of the source's classes.")
        if labels:
            known = Table(rows[list(labels), None], torch.tensor([classes.index(name) for name in labels.values()]))
            self.ridge_.refit(Tables([], rows[:, None], known))
        mix: Any = self.target_mix
        mix = mix if isinstance(mix, str) else {str(name): share for name, share in mix.items()}
        self_train_on(rows, self.ridge_, shares_of(mix, list(map(str, classes))))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        rows = self._rows(X)
        return self.ridge_.predict(rows).double().softmax(1).numpy()

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def _rows(self, X: ArrayLike) -> Tensor:
        check_is_fitted(self)
        return _tensor(validate_data(self, X, dtype=np.float32, reset=False))


def _tensor(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32, order="C"))
