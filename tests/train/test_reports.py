import re
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from matplotlib.colors import to_hex
from support.commands import acan, train
from support.videos import copy_tree

from acan_data import open_dataset
from acan_data.loading.clips import Clips
from acan_train import load_model
from acan_train.reports import figures, probes


def test_a_report_is_self_contained_and_keeps_names_as_text(toy_videos, tmp_path):
    hostile = r"<script>$\frac$"
    videos = copy_tree(
        toy_videos, tmp_path / "videos", lambda p: (*p[:2], p[2].replace("rise", hostile), hostile + p[3])
    )
    acan("build", "custom", videos, "--out", tmp_path / "data")
    run = train(tmp_path / "data", tmp_path / "<script>")
    acan("report", run, "--pixel", 1, 0, 1)
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed((run / "report.html").read_text())
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert [attributes["src"][:10] for _, attributes in tags if "src" in attributes] == ["data:image"] * 6
    assert len(list(run.glob("figures/*.png"))) == 6
    assert r"&lt;script&gt;$\frac$" in (run / "figures/confusion.svg").read_text()


def test_grad_cam_on_a_framewise_encoder_equals_the_classic_activation_map(toy_data, tmp_path):
    flags = ["--method", "source-only", "--encoder", "timm/resnet10t", "--weights", "none", "--size", 64, "--frames", 2]
    flags += ["--set", "encoder_options={tap: -1, temporal: false}", "--max-steps", 1]
    model = load_model(train(toy_data, tmp_path, *flags))
    clips = Clips(open_dataset(toy_data).split("night", "test"), model.config.shape)
    with torch.no_grad():
        view = clips.for_scoring(0, 1)
        tap, weights = (
            model.method.encoder(model.from_pixels(view)).tap[0],
            model.method.classifier.linear.weight,
        )
        classic = torch.einsum("c,cthw->thw", weights[model(view).argmax()], tap).relu() / tap[0].numel()
    assert classic.any()
    torch.testing.assert_close(torch.from_numpy(probes.activation_map(model, clips, 0).heat), classic)


def test_an_activation_map_names_the_true_class_where_there_is_one(toy_run, toy_data):
    model, split = load_model(toy_run), open_dataset(toy_data).split("night", "test")
    titles = [
        probes.activation_map(model, Clips(each, model.config.shape), 0).title for each in (split, split.unlabelled())
    ]
    assert titles[0] == f"{titles[1]}, labelled {split.entries[0].name.split('_')[2]}"


@pytest.mark.parametrize("classes", [2, 40])
def test_no_colour_of_the_feature_map_means_two_things(classes):
    rows, names = np.random.default_rng(0).normal(size=(40, 4)), [str(n % classes) for n in range(40)]
    figure = figures.feature_map({"day": rows, "night": rows + 1}, {"day": names, "night": names}, names[:classes])
    colours = [to_hex(key.get_color()) for axes in figure.axes for key in axes.get_legend().legend_handles]
    assert len(set(colours)) == len(colours) == 2 + min(classes, 19)


def test_the_defaults_report_opens_with_its_doubts_and_has_only_figures_that_apply(toy_data, tmp_path):
    run = train(toy_data, tmp_path, "--recipe", "default", "--encoder", "small", "--weights", "none")
    acan("report", run, "--videos", 6)
    assert {path.stem for path in run.glob("figures/*.png")} == {"classes", "confusion", "tsne", "activations"}
    opening = (run / "report.html").read_text().partition("<figure>")[0]
    assert re.search(r"What was trained.*ridge.*doubt it.*(only 8 videos|than guessing).*do next", opening, re.DOTALL)


def test_a_class_has_one_colour_in_all_figures():
    classes, rows = ["a", "b", "c"], np.random.default_rng(0).normal(size=(6, 4))
    bars = figures.bars_by_class({"b": 1, "c": 2}, classes, "").axes[0].patches
    keys = figures.feature_map({"night": rows}, {"night": list("cccbba")}, classes).axes[0].get_legend().legend_handles
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [to_hex(key.get_color()) for key in keys[1:]]
