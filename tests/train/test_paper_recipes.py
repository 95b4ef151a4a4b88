from copy import deepcopy

import pytest
import torch
from support.commands import acan, same_weights, train
from support.videos import copy_tree

from acan_train import encoders, methods, recipes
from acan_train.contract import new_method, one_step, random_batch
from acan_train.learning.settings import Steps
from acan_train.learning.stepper import Stepper
from acan_train.runs.folder import RunFolder
from acan_train.runtime.hardware import start_accelerator
from acan_train.sweeps.paper import TABLES

PAPER = [name for name in recipes.names() if name.startswith("paper/")]


def step_of(name):
    recipe = recipes.load(f"paper/{name}").for_training().network
    torch.manual_seed(0)
    method = methods.create(recipe.method, encoders.create("small", "none"), 3, **recipe.method_options)
    return one_step(method), {key.split(".")[0] for key, value in method.named_parameters() if value.grad is not None}


@pytest.mark.parametrize(
    ("name", "removed", "added", "idle"),
    [
        ("acan-no-correlation-domain", {"correlation_domain"}, set(), {"correlation_discriminator"}),
        ("acan-no-video-domain", {"video_domain"}, set(), {"video_discriminator"}),
        (
            "pcd-only",
            {"video_domain", "correlation_domain"},
            set(),
            {"video_discriminator", "correlation_discriminator"},
        ),
        ("acan-base", {"pcd"}, set(), set()),
        ("acan-l2-norm", {"pcd"}, {"pcm_norm"}, set()),
    ],
)
def test_an_ablation_turns_off_exactly_what_it_names(name, removed, added, idle):
    (whole, all_parts), (terms, parts) = step_of("acan"), step_of(name)
    assert (whole.keys() - terms.keys(), terms.keys() - whole.keys(), all_parts - parts) == (removed, added, idle)
    assert all(terms[term] == whole[term] > 0 for term in whole.keys() - removed)
    assert (
        recipes.load(f"paper/{name}").values | {"method_options": {}}
        == recipes.load("paper/acan", {"method_options": {}}).values
    )


@pytest.mark.parametrize("name", ["source-only", "dann"])
def test_the_correlation_rows_add_only_the_correlation_feature(name):
    with_correlation = recipes.load(f"paper/{name}", {"method_options": {"correlation": True}})
    assert recipes.load(f"paper/{name}-correlation").values == with_correlation.values
    widths = [
        methods.create(name, encoders.create("small", "none"), 3, correlation=on).classifier.width
        for on in (False, True)
    ]
    assert widths == [64, 64 + 24]


def test_every_row_of_the_paper_is_in_a_table_and_trains_as_the_paper_does():
    assert {row for table in TABLES.values() for row in table.recipes} == set(PAPER) - {
        "paper/cdan",
        "paper/mcc",
        "paper/dsan",
    }
    for values, _ in map(recipes.load, PAPER):
        assert (Steps.taken_from(values).optimizer, values["epochs"], values["size"]) == (Steps().optimizer, 50, 224)
        assert values["adapt"] == []


@pytest.mark.parametrize("name", PAPER)
def test_a_paper_recipe_runs(toy_data, tmp_path, name):
    small = ["--encoder", "small", "--weights", "none", "--frames", 4, "--precision", "fp32", "--max-steps", 2]
    metrics = RunFolder(train(toy_data, tmp_path, "--recipe", name, *small)).read_metrics().flat()
    assert metrics["uses_target_labels"] == ("target-only" in name)
    assert (metrics["target_videos"], metrics["batchnorm_statistics"]) == (8, "training")


def test_target_only_never_sees_the_source(toy_videos, toy_data, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda p: None if p[0] == "day" and "_1." in p[3] else p)
    acan("build", "custom", videos, "--out", tmp_path / "data")
    runs = (
        train(data, tmp_path / str(n), "--method", "target-only")
        for n, data in enumerate([toy_data, tmp_path / "data"])
    )
    assert same_weights(*runs)


@pytest.mark.parametrize(
    ("phase", "moved"), [(0, {"encoder", "first", "second"}), (1, {"first", "second"}), (2, {"encoder"})]
)
def test_each_of_mcds_phases_moves_only_its_own_parts(phase, moved):
    method = new_method("mcd")
    method.phases, before = method.phases[phase : phase + 1], deepcopy(dict(method.named_parameters()))
    Stepper(method, Steps(), 10, start_accelerator("fp32"))(random_batch(method), 0)
    assert {
        key.split(".")[0] for key, value in method.named_parameters() if not torch.equal(value, before[key])
    } == moved


def test_ta3n_weighs_a_relation_more_when_it_gives_its_domain_away():
    method, videos = new_method("ta3n").eval(), []
    clips = random_batch(method).source
    for verdict in (0.0, 50.0):
        for discriminator in method.relation_discriminators:
            torch.nn.init.zeros_(discriminator.layers[-1].weight)
            torch.nn.init.constant_(discriminator.layers[-1].bias, verdict)
        videos.append(method.levels(method.encode(clips)).video)
    torch.testing.assert_close(videos[1] / 2, videos[0] / (2 - torch.tensor(2.0).log()))
    assert [relation.tuples.shape for relation in method.relations] == [(3, 2), (3, 3), (3, 4), (1, 5)]
