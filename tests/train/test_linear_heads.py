"""Self-training after methods that take gradient steps."""

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import acan_train
from acan_train import methods
from acan_train.adaptation.self_training import self_train_on
from acan_train.contract import STEPPING, new_method, random_batch
from acan_train.encoders import Spec
from acan_train.methods import Columns, LinearHead, TableMethod

LINEAR = [name for name in STEPPING if issubclass(methods.load(name), LinearHead)]


class Logistic(TableMethod, LinearHead):
    def __init__(self, encoder, num_classes, config):
        super().__init__(encoder, num_classes, config)
        self.classifier = nn.Linear(encoder.spec.pooled_width, num_classes)

    @torch.enable_grad()
    def fit(self, tables):
        optimizer, (rows, labels) = torch.optim.SGD(self.parameters(), 0.1), tables.sources[0]
        for _ in range(100):
            optimizer.zero_grad()
            cross_entropy(self.predict(rows[:, 0]), labels).backward()
            optimizer.step()

    def head_inputs(self, rows):
        return rows

    def predict(self, rows):
        return self.classifier(rows)


@pytest.mark.parametrize("name", LINEAR)
@torch.no_grad()
def test_a_methods_head_is_all_that_follows_its_features_and_can_be_replaced(name):
    method = new_method(name).eval()
    batch = random_batch(method)
    features, before = method.head_inputs(batch.source), method.predict(batch.source).log_softmax(1)
    method.summarise_source(features, batch.source_labels)
    source = method.source_head()
    rows = source.standardised(features)
    torch.testing.assert_close(source.head(rows).log_softmax(1), before)
    method.use_head(negated := source.head.times(torch.tensor(-3.0)), rows)
    torch.testing.assert_close(method.predict(batch.source), negated(rows), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_self_training_mends_a_trained_head_under_a_shift(seed):
    torch.manual_seed(seed)
    means, labels = 3 * torch.eye(4, 48), torch.arange(400) % 4
    source, target = (means[labels] + offset + torch.randn(400, 48) for offset in (0, means[1] - 0.5 * means[2]))
    method = Logistic(Columns(Spec(48, 0), torch.ones(48)), 4, None)
    method.fit(methods.Tables([methods.Table(source[:, None], labels)], target[:, None]))
    method.summarise_source(source, labels)
    before = (method.predict(target).argmax(1) == labels).float().mean()
    self_train_on(target, method, torch.full((4,), 0.25))
    assert (method.predict(target).argmax(1) == labels).float().mean() > before + 0.15


@pytest.mark.parametrize("keys", [{"max_steps": 3, "batch_size": 4}, {"method": Logistic, "encode_once": 1}])
def test_the_step_changes_only_the_last_layer_and_can_be_undone(toy_data, tmp_path, keys):
    keys |= {"recipe": "demo", "size": 32, "workers": 0, "adapt": ["self-training"], "target_mix": "even"}
    model = acan_train.train(toy_data, "day", "night", tmp_path, **keys).model
    now, before = model.method.state_dict(), model.unadapted().method.state_dict()
    changed = {
        key.removeprefix("classifier.").removeprefix("linear.") for key in now if not now[key].equal(before[key])
    }
    assert changed == {"weight", "bias"}
    assert (tmp_path / "trackers").exists() == (tmp_path / "checkpoints").exists() == ("max_steps" in keys)
