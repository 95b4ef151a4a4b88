"""Every method has to gain on a tiny problem with a real shift, and to lose that gain when its term is negated."""

from functools import cache

import pytest
import torch
from torch import nn

from acan_train import losses, methods
from acan_train.adaptation.shot import SHOTLoss
from acan_train.contract import STEPPING
from acan_train.encoders import Encoder, Features, Spec
from acan_train.learning.settings import OptimizerConfig, Steps
from acan_train.learning.stepper import Stepper
from acan_train.methods import Batch
from acan_train.plugins.options import Options
from acan_train.runtime.hardware import start_accelerator

CORNERS = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
STEPS, SEEDS = 150, (0, 1)
SGD = OptimizerConfig(learning_rate=0.1, encoder_rate=1, momentum=0.5, schedule="cosine")
# Their opposed steps are too uneven in size for one plain rate.
OPTIMIZERS = dict.fromkeys(
    ("mcd", "ta3n"), OptimizerConfig(name="adamw", learning_rate=0.01, encoder_rate=1, momentum=0, schedule="cosine")
)
NO_ACAN_TERM = {"video_domain_weight": 0, "correlation_domain_weight": 0, "pcd_weight": 0}
NO_TA3N_TERM = {"frame_weight": 0, "relation_weight": 0, "video_weight": 0, "entropy_weight": 0, "width": 16}
# The method, the options that turn its adaptation off, and those that turn it on.
CASES = {
    "acan": ("acan", NO_ACAN_TERM, {"video_domain_weight": 0.5, "correlation_domain_weight": 1, "pcd_weight": 1}),
    "acan video domain": ("acan", NO_ACAN_TERM, {"video_domain_weight": 1}),
    "acan correlation domain": ("acan", NO_ACAN_TERM, {"correlation_domain_weight": 1}),
    "cdan": ("cdan", {"weight": 0}, {"weight": 1}),
    "dsan": ("dsan", {"weight": 0}, {"weight": 1}),
    "mcc": ("mcc", {"weight": 0}, {"weight": 1}),
    "coral": ("coral", {"weight": 0}, {"weight": 100}),
    "dann": ("dann", {"weight": 0}, {"weight": 1}),
    "infomax": ("infomax", {"weight": 0}, {"weight": 1}),
    "mcd": ("mcd", {"weight": 0}, {"weight": 1}),
    "mk-mmd": ("mk-mmd", {"weight": 0}, {"weight": 1}),
    "partial-acan": ("partial-acan", NO_ACAN_TERM, {"video_domain_weight": 1, "correlation_domain_weight": 1}),
    "sava": ("sava", {"clip_weight": 0, "video_weight": 0, "order_weight": 0}, {"clip_weight": 1, "video_weight": 1}),
    "tcon": ("tcon", {"video_weight": 0, "segment_weight": 0}, {"video_weight": 1}),
    "ta3n": ("ta3n", NO_TA3N_TERM, {"frame_weight": 0.5, "relation_weight": 0.75, "video_weight": 0.75}),
}


class TinyEncoder(Encoder):
    spec = Spec(pooled_width=16, tap_width=16)

    def __init__(self):
        super().__init__(Options())
        self.layers = nn.Sequential(nn.Linear(4, 16), nn.Tanh())

    def forward(self, clips):
        tap = self.layers(clips).mT[..., None, None]
        return Features(tap.mean((2, 3, 4)), tap)


def clips_of(domain, count, clips=1, classes=4):
    """Five frames of two points. Both show the class in the source; in the target, the second is stuck."""
    labels = torch.arange(count) % classes
    cue = CORNERS[labels] if domain == "source" else CORNERS[:1].expand(count, -1)
    return torch.cat([CORNERS[labels], cue], dim=1)[:, None] + 0.3 * torch.randn(clips, count, 5, 4).squeeze(0), labels


def trained(name, options, seed, negated=lambda term: False, target_classes=4):
    torch.manual_seed(seed)
    method = methods.create(name, TinyEncoder(), len(CORNERS), **options)
    loss = method.loss
    method.loss = lambda *inputs: {term: -value if negated(term) else value for term, value in loss(*inputs).items()}
    recipe = Steps(seed=seed, optimizer=OPTIMIZERS.get(name, SGD))
    stepper = Stepper(method, recipe, STEPS, start_accelerator("fp32"))
    for step in range(STEPS):
        target, _ = clips_of("target", 32, method.clips, target_classes)
        stepper(Batch(*clips_of("source", 32, method.clips), target), step)
    return method.eval()


@cache
def accuracy(name, options, negated=lambda term: False):
    hits = []
    for seed in SEEDS:
        method = trained(name, dict(options), seed, negated)
        clips, labels = clips_of("target", 400, method.clips)
        hits.append(method.predict(clips).argmax(1) == labels)
    return 100 * torch.cat(hits).float().mean().item()


def gain(case, negated=lambda term: False):
    name, off, on = CASES[case]
    return accuracy(name, tuple((off | on).items()), negated) - accuracy(name, tuple(off.items()))


def test_every_method_that_adapts_has_a_case():
    adapting = {name for name in STEPPING if methods.registry.load(name).needs_target_clips}
    assert adapting == {name for name, *_ in CASES.values()}


@pytest.mark.parametrize("case", CASES)
def test_adaptation_gains_and_its_negation_does_not(case):
    assert gain(case) > 20 > gain(case, negated=lambda term: not term.startswith("classification"))


@pytest.mark.parametrize("term", ["disagreement", "discrepancy"])
def test_mcd_needs_the_sign_of_each_of_its_two_terms(term):
    assert gain("mcd", negated=term.__eq__) < 20


def test_pcd_alone_draws_each_classes_matrices_together_and_its_negation_parts_them():
    def discrepancy(weight, negated):
        method = trained("acan", NO_ACAN_TERM | {"pcd_weight": weight}, 0, negated)
        (source, labels), (target, _) = clips_of("source", 64), clips_of("target", 64)
        matrices = method.outputs(source).pcm, method.outputs(target).pcm
        return losses.pixel_correlation_discrepancy(*matrices, labels, torch.eye(len(CORNERS))[labels])

    assert (
        discrepancy(100, lambda term: False)
        < 0.5 * discrepancy(0, lambda term: False)
        < 0.25 * discrepancy(100, "pcd".__eq__)
    )


def test_class_weights_find_the_classes_that_the_target_lacks():
    method = trained("partial-acan", {"video_domain_weight": 1}, 0, target_classes=2)
    clips, labels = clips_of("target", 400, classes=2)
    logits = method.predict(clips)
    assert (logits.argmax(1) == labels).float().mean() > 0.95
    weights = method.class_weights(logits, methods.Context(0.99, lambda rows: rows))
    assert weights[:2].min() > 1.4 > 0.6 > weights[2:].max()


def test_sava_learns_the_order_of_clips_that_drift():
    torch.manual_seed(0)
    head, drift = methods.create("sava", TinyEncoder(), 2).order, torch.arange(3.0)[:, None]
    optimizer = torch.optim.Adam(head.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        head.loss(drift + 0.1 * torch.randn(16, 3, 16)).backward()
        optimizer.step()
    assert head.loss(drift.expand(1, 3, 16)) < 0.1 < 1 < head.loss(drift.flip(0).expand(1, 3, 16))


def test_shot_gains_without_the_source_and_leaves_the_classifier_alone():
    method = trained("source-only", {}, 0)
    clips, labels = clips_of("source", 64)
    clips[..., 0::2] += 1
    before, classifier = (method.predict(clips).argmax(1) == labels).sum(), method.classifier.linear.weight.clone()
    (shot := SHOTLoss(method)).begin(0, len(clips))
    stepper = Stepper(shot, Steps(optimizer=SGD), STEPS, start_accelerator("fp32"))
    for step in range(STEPS):
        stepper(Batch(clips[:0], labels[:0], clips, target_indices=torch.arange(len(clips))), step)
    assert (method.eval().predict(clips).argmax(1) == labels).sum() > before + 8
    assert torch.equal(classifier, method.classifier.linear.weight)
