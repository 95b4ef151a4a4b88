import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cityblock, pdist
from scipy.special import expit, softmax
from scipy.stats import entropy
from sklearn.metrics.pairwise import rbf_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from acan_train import losses

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def pcd_by_definition(source, target, labels, probs):
    rows, n, probs = torch.cat([source, target]).flatten(1).double(), len(source), probs.double()
    distances = ((rows[:, None] - rows[None]) ** 2).sum(-1)
    kernel = torch.exp(-distances / (1 + distances.sum().detach() / (len(rows) ** 2 - len(rows))))
    terms = []
    for c in set(labels.tolist()):
        ws, wt = (labels == c).double() / (labels == c).sum(), probs[:, c] / probs[:, c].sum()
        terms.append(ws @ kernel[:n, :n] @ ws + wt @ kernel[n:, n:] @ wt - 2 * ws @ kernel[:n, n:] @ wt)
    return sum(terms) / probs.shape[1]


def pcd_inputs(seed, sharpness=1.0, sources=6, targets=6, positions=64, classes=3):
    torch.manual_seed(seed)
    source, target = ((torch.randn(n, positions, positions) * sharpness).softmax(-1) for n in (sources, targets))
    return source, target, torch.randint(classes, (sources,)), torch.randn(targets, classes).softmax(1)


def test_pcd_of_one_clip_a_domain_worked_out_by_hand():
    """The distance is 4, so the kernel is exp(-4 / 5). One of three classes has a source clip."""
    source, target = torch.eye(2)[None], torch.eye(2).flip(0)[None]
    pcd = losses.pixel_correlation_discrepancy(source, target, torch.tensor([1]), torch.tensor([[0.7, 0.2, 0.1]]))
    assert pcd.item() == pytest.approx((2 - 2 * np.exp(-4 / 5)) / 3)


def test_pcd_fades_as_the_matrices_draw_together():
    """With a width that followed the distances down it would stay as large, and shrink them without end."""
    wide, close = (losses.pixel_correlation_discrepancy(*pcd_inputs(0, sharpness)) for sharpness in (1e-1, 1e-3))
    assert close.item() == pytest.approx(wide.item() * 1e-4, rel=0.1)


def test_pcd_is_not_upset_by_a_class_that_the_target_never_predicts():
    source, target, labels, _ = pcd_inputs(0)
    never, hardly = (torch.tensor([[rare, 0.5, 0.5]] * 6) for rare in (0, 1e-20))
    assert 0 in labels
    assert losses.pixel_correlation_discrepancy(source, target, labels, never) == pytest.approx(
        pcd_by_definition(source, target, labels, hardly).item(), rel=1e-4
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("sharpness", [30, 1, 1e-2, 1e-4])
def test_pcd_and_its_gradient_match_float64_from_sharp_to_uniform_attention(sharpness, autocast, device):
    inputs = [tensor.to(device) for tensor in pcd_inputs(0, sharpness, positions=196)]
    source = inputs[0].requires_grad_()
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        ours = losses.pixel_correlation_discrepancy(*inputs)
    truth = pcd_by_definition(*inputs)
    assert truth > 0
    assert ours.item() == pytest.approx(truth.item(), rel=1e-3)
    (gradient,), (true_gradient,) = torch.autograd.grad(ours, source), torch.autograd.grad(truth, source)
    assert (gradient - true_gradient).norm() < 1e-3 * true_gradient.norm()


@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(1, 7), st.integers(1, 9))
def test_pcd_matches_its_definition_for_any_batch(seed, sources, targets, classes):
    inputs = pcd_inputs(seed, 2.0, sources, targets, 5, classes)
    before = [tensor.clone() for tensor in inputs]
    assert losses.pixel_correlation_discrepancy(*inputs).item() == pytest.approx(
        pcd_by_definition(*inputs).item(), abs=1e-4
    )
    assert all(map(torch.equal, inputs, before))


def test_pcd_of_identical_matrices_is_zero_with_a_finite_gradient():
    pcm, probs = torch.full((2, 4, 4), 0.25, requires_grad=True), torch.eye(2, requires_grad=True)
    loss = losses.pixel_correlation_discrepancy(pcm, pcm, torch.arange(2), probs)
    loss.backward()
    assert loss == 0
    assert pcm.grad.isfinite().all()
    assert probs.grad is None


def test_pcd_makes_no_tensor_larger_than_its_inputs():
    sizes = []

    class Measure(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    source, target, labels, probs = pcd_inputs(0)
    with Measure():
        losses.pixel_correlation_discrepancy(source.requires_grad_(), target, labels, probs).backward()
    assert max(sizes) == source.numel() + target.numel()


def test_reversal_keeps_the_value_and_turns_the_gradient():
    features = torch.tensor([1.0, -2.0], requires_grad=True)
    reversed_features = losses.reverse_gradient(features, 0.5)
    (reversed_features * torch.tensor([3.0, 4.0])).sum().backward()
    assert torch.equal(reversed_features, features)
    assert features.grad.tolist() == [-1.5, -2.0]


def test_domain_cross_entropy_is_one_mean_over_both_domains():
    source, target = torch.tensor([0.3, -1.0, 2.0]), torch.tensor([0.7])
    expected = -torch.cat([(1 - source.sigmoid()).log(), target.sigmoid().log()]).mean()
    assert losses.domain_cross_entropy(source, target).item() == pytest.approx(expected.item())


batches = st.tuples(st.integers(0, 10**6), st.integers(2, 8), st.integers(2, 8), st.integers(2, 12))


def two_batches(seed, sources, targets, width):
    torch.manual_seed(seed)
    return torch.randn(sources, width), torch.randn(targets, width) * 2 + 1


@given(batches)
def test_mmd_matches_scikit_learns_kernels(shape):
    source, target = two_batches(*shape)
    bandwidth = pdist(torch.cat([source, target]), "sqeuclidean").mean()

    def mean_kernel(x, y):
        kernel = sum(rbf_kernel(x, y, gamma=1 / (bandwidth * scale)) for scale in (0.25, 0.5, 1, 2, 4))
        return kernel.mean()

    expected = mean_kernel(source, source) + mean_kernel(target, target) - 2 * mean_kernel(source, target)
    assert losses.multi_kernel_mmd(source, target).item() == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 99), st.integers(2, 4))
def test_pcd_without_self_pairs_and_the_local_mmd_match_their_sums(seed, classes):
    torch.manual_seed(seed)
    (source, target), labels = torch.randn(2, 6, 5).double(), torch.randint(classes, (6,))
    probabilities, distances = torch.randn(6, classes).double().softmax(1), losses.squared_distances(source, target)
    width = distances.sum() / (12 * 11)

    def by_class(kernel, pairs, fewest):
        def mean(block, first, second, counted=1):
            return (block * (weights := torch.outer(first, second) * counted)).sum() / weights.sum()

        sides = [((labels == each).double(), probabilities[:, each]) for each in range(classes)]
        return [
            mean(kernel[:6, :6], s, s, pairs) + mean(kernel[6:, 6:], t, t, pairs) - 2 * mean(kernel[:6, 6:], s, t)
            for s, t in sides
            if s.sum() >= fewest
        ]

    unbiased = sum(by_class((-distances / (1 + width)).exp(), 1 - torch.eye(6), 2)) / classes
    assert losses.class_weighted_mmd(distances, labels, probabilities, self_pairs=False) == pytest.approx(unbiased)
    local = by_class(sum((-distances / width / 2**k).exp() for k in range(-2, 3)), 1, 1)
    assert losses.local_mmd(source, target, labels, probabilities) == pytest.approx(sum(local) / len(local))


def test_class_confusion_is_none_for_sure_predictions_and_most_for_uniform_ones():
    assert losses.class_confusion(100 * torch.eye(4)).item() == pytest.approx(0, abs=1e-6)
    assert losses.class_confusion(torch.zeros(5, 4)).item() == pytest.approx(3 / 4)


def test_mmd_does_not_reward_shrinking_the_features_of_equal_domains():
    torch.manual_seed(0)
    scale = torch.ones((), requires_grad=True)
    torch.stack([losses.multi_kernel_mmd(*scale * torch.randn(2, 8, 64)) for _ in range(50)]).mean().backward()
    assert abs(scale.grad) < 1e-4


@given(batches)
def test_coral_matches_numpys_covariances(shape):
    source, target = two_batches(*shape)
    expected = np.linalg.norm(np.cov(source.numpy().T) - np.cov(target.numpy().T)) ** 2 / (4 * shape[3] ** 2)
    assert losses.correlation_alignment(source, target).item() == pytest.approx(expected, rel=1e-4)


@given(batches)
def test_the_losses_on_predictions_match_scipy(shape):
    first, second = two_batches(shape[0], shape[1], shape[1], shape[3])
    p, q, domain = softmax(first.numpy(), 1), softmax(second.numpy(), 1), expit(second[:, 0].numpy())
    discrepancy = np.mean([cityblock(a, b) / shape[3] for a, b in zip(p, q, strict=True)])
    attentive = np.mean((1 + entropy([domain, 1 - domain])) * entropy(p, axis=1))
    assert losses.classifier_discrepancy(first, second).item() == pytest.approx(discrepancy, abs=1e-5)
    assert losses.attentive_entropy(first, second[:, 0]).item() == pytest.approx(attentive, abs=1e-4)


@pytest.mark.parametrize(("norm", "of_singular_values"), [("fro", np.linalg.norm), ("nuc", np.sum)])
def test_the_norm_penalty_takes_each_domains_mean_norm_first(norm, of_singular_values):
    domains = pcd_inputs(0, 3.0)[:2]
    means = [np.mean([of_singular_values(np.linalg.svdvals(pcm.numpy())) for pcm in domain]) for domain in domains]
    expected = sum((mean - 25) ** 2 for mean in means)
    assert losses.pcm_norm_penalty(*domains, norm=norm).item() == pytest.approx(expected, rel=1e-3)


@given(st.integers(0, 2**16), st.integers(1, 9), st.integers(2, 12), st.sampled_from([0.01, 1, 300]))
def test_mutual_information_is_the_mean_divergence_from_the_mean_prediction(seed, clips, classes, sharpness):
    logits = torch.randn(clips, classes, generator=torch.Generator().manual_seed(seed)).mul(sharpness).requires_grad_()
    probabilities = softmax(logits.detach().double().numpy(), axis=1)
    expected = np.mean([entropy(row, probabilities.mean(0)) for row in probabilities])
    information = losses.mutual_information(logits)
    assert information.item() == pytest.approx(expected, abs=1e-5)
    assert torch.autograd.grad(information, logits)[0].isfinite().all()
