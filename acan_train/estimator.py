"""The default's head and its adaptation as a scikit-learn classifier, for features of your own."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from acan_data.system.values import as_plain
from acan_train.adaptation.mix import shares_of
from acan_train.adaptation.self_training import self_train_on
from acan_train.encoders import Spec
from acan_train.linear.units import Units
from acan_train.methods import Columns, Table, Tables
from acan_train.methods.ridge import Ridge, RidgeConfig

_NO_LABEL = (-1, "-1")


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):
    """Ridge regression on the source, then self-training on the unlabelled target.

    `target_mix` is `"unknown"`, `"even"`, or a rough share for each class. `feature_weights` say how much each
    column counts once all are standardised; by default, all count alike.
    """

    __metadata_request__fit: ClassVar = {"sample_domain": True}

    def __init__(
        self,
        penalties: Sequence[float] = RidgeConfig().penalties,
        target_mix: str | Mapping[Any, float] = "unknown",
        feature_weights: ArrayLike | None = None,
    ) -> None:
        self.penalties, self.target_mix, self.feature_weights = penalties, target_mix, feature_weights

    def fit(
        self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None, sample_domain: ArrayLike | None = None
    ) -> Self:
        """Learn from the source's rows of `X`, and adapt to the target's rows.

        As in skada, a row is the target's if its `sample_domain` is negative or, without that argument, if its label
        is -1. The labels of such rows are never read. Outside a pipeline, the target may also be given as `X_target`.
        """
        rows, given = validate_data(self, X, y, dtype=np.float32)
        domains = _domains_by_label(given) if sample_domain is None else column_or_1d(sample_domain)
        check_consistent_length(rows, domains)
        is_source = domains >= 0
        if X_target is not None and not is_source.all():
            raise ValueError("X holds rows of the target, and X_target does too. Give them in one place.")
        classes = np.array(given[is_source].tolist())  # Beside -1, names are an array of mixed types.
        check_classification_targets(classes)
        self.classes_, labels = np.unique(classes, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The source has only one class, or none. It needs two or more.")
        self._fit_source(_tensor(rows[is_source]), torch.tensor(labels), domains[is_source])
        if X_target is not None:
            return self.adapt(X_target)
        return self if is_source.all() else self._adapt(_tensor(rows[~is_source]), {})

    def adapt(self, X_target: ArrayLike, labels: Mapping[int, Any] | None = None) -> Self:
        """Adapt to these rows, starting again from the source. `labels` maps the numbers of a few rows to classes.

        If `X_target` is a DataFrame, `labels` may be a Series with a part of its index.
        """
        rows = self._rows(X_target)
        if reason := self.units_.mismatch(rows):
            raise ValueError(
                f"The target's rows seem to have missed a transform that the source's had: {reason}. Transform them "
                "too, or put them inside X with the label -1, where a pipeline's steps reach them."
            )
        given: Any = {} if labels is None else labels
        by_index = hasattr(given, "iloc") and hasattr(X_target, "iloc")
        numbers = getattr(X_target, "index").get_indexer(given.index) if by_index else given.keys()  # noqa: B009
        if strays := [key for key, number in zip(given.keys(), numbers, strict=True) if not 0 <= number < len(rows)]:
            raise ValueError(f"`labels` names the row {strays[0]!r}, which the target does not have.")
        return self._adapt(rows, {int(number): name for number, (_, name) in zip(numbers, given.items(), strict=True)})

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        rows = self._rows(X)
        return self.ridge_.predict(rows).double().softmax(1).numpy()

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the rows that have a label."""
        predicted, truth, classes = self.predict(X), column_or_1d(y), self.classes_.tolist()
        is_labelled = np.array([label in classes or label not in _NO_LABEL for label in truth.tolist()])
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_labelled]
        return accuracy_score(truth[is_labelled].tolist(), predicted[is_labelled], sample_weight=weights)

    def _fit_source(self, rows: Tensor, labels: Tensor, domains: np.ndarray) -> None:
        width = rows.shape[1]
        weights = _tensor(np.broadcast_to(1 if self.feature_weights is None else self.feature_weights, width))
        columns = Columns(Spec(width, 1), weights / weights.square().mean().sqrt())
        config = RidgeConfig(penalties=tuple(map(float, self.penalties)))
        members = [torch.tensor(domains == domain) for domain in np.unique(domains)]
        self.ridge_ = self.source_ridge_ = Ridge(columns, len(self.classes_), config)
        self.source_ridge_.fit(Tables([Table(rows[own, None], labels[own]) for own in members], rows[:, None]))
        self.units_ = Units.of(rows)

    def _adapt(self, rows: Tensor, labels: dict[int, Any]) -> Self:
        ridge, classes = copy.deepcopy(self.source_ridge_), self.classes_.tolist()
        if strangers := [name for name in labels.values() if name not in classes]:
            raise ValueError(f"The label {strangers[0]!r} is not one of the source's classes.")
        if labels:
            known = Table(rows[list(labels), None], torch.tensor([classes.index(name) for name in labels.values()]))
            ridge.refit(Tables([], rows[:, None], known))
        mix: Any = self.target_mix
        mix = mix if isinstance(mix, str) else {str(name): as_plain(share) for name, share in mix.items()}
        self_train_on(rows, ridge, shares_of(mix, list(map(str, classes))))
        self.ridge_ = ridge
        return self

    def _rows(self, X: ArrayLike) -> Tensor:
        check_is_fitted(self)
        return _tensor(validate_data(self, X, dtype=np.float32, reset=False))


def _domains_by_label(labels: np.ndarray) -> np.ndarray:
    """-1 for a row of the target. The label -1 is a class where it is one of two, or where -2 is a class too."""
    is_masked = np.array([label in _NO_LABEL for label in labels.tolist()])
    others = set(labels[~is_masked].tolist())
    if is_masked.any() and others == {0, 1}:
        raise ValueError("y holds -1, 0 and 1, so -1 may be a class or mark the target. Pass sample_domain to say.")
    return np.where(is_masked & (len(others) > 1 and -2 not in others), -1, 1)


def _tensor(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32, order="C"))
