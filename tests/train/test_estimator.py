"""`AdaptiveClassifier` among scikit-learn's other parts, on synthetic features."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from acan_train import AdaptiveClassifier

rng, Y = np.random.default_rng(0), np.arange(150) % 3
MEANS, SHIFT, OFFSET = rng.normal(0, 0.6, (3, 40)), rng.normal(0, 0.8, 40), rng.normal(20, 5, 40)
SOURCE, TARGET = (3 * (MEANS[Y] + shift + rng.normal(size=(150, 40))) + OFFSET for shift in (0, SHIFT))
X, MASKED, DOMAINS = np.concatenate([SOURCE, TARGET]), np.append(Y, [-1] * 150), np.repeat([1, -2], 150)


def adapted():
    return AdaptiveClassifier().fit(SOURCE, Y, X_target=TARGET)


def test_it_passes_scikit_learns_checks():
    checks = check_estimator(AdaptiveClassifier(), on_fail=None, on_skip=None)
    assert [check["check_name"] for check in checks if check["status"] == "failed"] == []


@pytest.mark.parametrize("names", [[0, 1, 2], ["jump", "run", "walk"]])
@pytest.mark.parametrize("kind", [None, object])
def test_target_rows_inside_x_get_a_pipelines_transforms(names, kind):
    labels = np.array([*np.array(names)[Y].tolist(), *[-1] * 150], kind)
    pipeline = make_pipeline(StandardScaler(), AdaptiveClassifier()).fit(X, labels)
    assert pipeline.classes_.tolist() == names
    np.testing.assert_allclose(pipeline.predict_proba(TARGET), adapted().predict_proba(TARGET), atol=1e-3)
    assert pipeline.score(X, labels) == pipeline.score(SOURCE, labels[:150])


def test_sample_domain_is_routed_and_the_targets_labels_are_never_read():
    for target_labels in (Y, Y[::-1]):
        with sklearn.config_context(enable_metadata_routing=True):
            pipeline = make_pipeline(StandardScaler(), AdaptiveClassifier())
            pipeline.fit(X, np.append(Y, target_labels), sample_domain=DOMAINS)
        np.testing.assert_allclose(pipeline.predict_proba(TARGET), adapted().predict_proba(TARGET), atol=1e-3)


def test_cross_validation_scores_only_the_labelled_rows():
    folds = KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(make_pipeline(StandardScaler(), AdaptiveClassifier()), X, MASKED, cv=folds).min() > 0.7


@pytest.mark.parametrize("transform", [StandardScaler, MinMaxScaler, Normalizer])
def test_a_target_that_missed_a_transform_is_refused(transform):
    pipeline = make_pipeline(transform(), AdaptiveClassifier())
    with pytest.raises(ValueError, match="missed a transform"):
        pipeline.fit(SOURCE, Y, adaptiveclassifier__X_target=TARGET)
    pipeline[-1].adapt(pipeline[0].transform(TARGET))
    assert pipeline.score(TARGET, Y) > 0.9


def test_minus_one_is_a_class_where_it_plainly_is_and_refused_where_it_may_be():
    assert AdaptiveClassifier().fit(SOURCE, 2 * (Y > 0) - 1).classes_.tolist() == [-1, 1]
    with pytest.raises(ValueError, match="Pass sample_domain"):
        AdaptiveClassifier().fit(SOURCE, Y - 1)
    assert AdaptiveClassifier().fit(SOURCE, Y - 1, sample_domain=np.ones(150)).classes_.tolist() == [-1, 0, 1]


def test_each_adaptation_starts_from_the_source_without_the_last_ones_labels():
    classifier, expected = adapted(), adapted().predict_proba(TARGET)
    assert not np.allclose(classifier.adapt(TARGET, {0: 1, 3: 1, 6: 2}).predict_proba(TARGET), expected)
    np.testing.assert_array_equal(classifier.adapt(TARGET).predict_proba(TARGET), expected)


def test_numpy_and_pandas_values_work_as_plain_ones():
    plain = AdaptiveClassifier([1, 3], {0: 2, 1: 1, 2: 1}).fit(SOURCE, Y).adapt(TARGET, {5: 1, 7: 0})
    odd = AdaptiveClassifier(np.array([1, 3], np.float32), pd.Series([0, 0, 1, 2]).value_counts(), pd.Series([1] * 40))
    odd.fit(pd.DataFrame(SOURCE), pd.Series(Y, dtype="category"))
    renamed = pd.DataFrame(TARGET, index=range(1000, 1150))
    for target, labels in [
        (renamed, pd.Series({1005: 1, 1007: 0})),
        (TARGET, pd.Series({5: 1, 7: 0})),
        (TARGET, dict(zip(np.array([5, 7]), np.array([1, 0]), strict=True))),
    ]:
        np.testing.assert_allclose(
            odd.adapt(target, labels).predict_proba(target), plain.predict_proba(TARGET), atol=1e-5
        )
    with pytest.raises(ValueError, match="the row 150"):
        odd.adapt(TARGET, {150: 0})
