"""The page in a real browser: Chromium, from the PATH."""

import csv
import os
import shutil
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright
from support.commands import acan, train
from support.videos import copy_tree, decode_all

from acan_data import open_dataset
from acan_train.review.order import labelling_order
from acan_train.review.page import rendered
from acan_train.review.previews import preview
from acan_train.runs.folder import RunFolder

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
RIDGE = "--recipe", "default", "--encoder", "small", "--weights", "none"
ODD_NAME = '=1+1, "<img src=x onerror=alert(1)><!--<script>.mp4'


@pytest.fixture
def page():
    if not BROWSER and "CI" not in os.environ:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=BROWSER).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        yield page
        assert faults == []


def test_labels_from_key_presses_survive_a_reload_and_train_the_next_run(page, toy_videos, tmp_path):
    def shared_names(parts):
        name = ODD_NAME if "rise_0" in parts[3] else parts[3].rpartition("_")[2]
        return (*parts[:3], name) if parts[:2] == ("night", "train") else parts

    acan("build", "custom", copy_tree(toy_videos, tmp_path / "videos", shared_names), "--out", tmp_path / "data")
    run = train(tmp_path / "data", tmp_path / "run", *RIDGE)
    acan("review", run)
    page.goto((run / "review.html").as_uri())
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    split = open_dataset(tmp_path / "data").split("night", "train")
    truth = dict(zip(split.names, split.labels, strict=True))
    for _ in split.entries:
        page.keyboard.press(str(1 + truth[page.locator("[aria-current=true] .name").text_content()]))
    page.keyboard.press("Backspace")
    cleared = page.locator("[aria-current=true] .name").text_content()
    page.reload()
    expect(page.locator("[aria-current=true] .name")).to_have_text(cleared)
    with page.expect_download() as download:
        page.get_by_text("Save 15 labels").click()
    download.value.save_as(tmp_path / "labels.csv")
    assert not any(row[0].startswith("=") for row in csv.reader((tmp_path / "labels.csv").read_text().splitlines()))

    again = train(tmp_path / "data", tmp_path / "again", *RIDGE, "--labels", tmp_path / "labels.csv")
    meant = {e.content: split.classes[e.label] for n, e in zip(split.names, split.entries, strict=True) if n != cleared}
    assert RunFolder(again).read_record()["labels"] == meant
    acan("review", again)
    page.evaluate("localStorage.clear()")
    page.goto((again / "review.html").as_uri())
    expect(page.locator("#save")).to_have_text("Save 15 labels")


def test_five_thousand_clips_filter_and_take_labels_at_once(page, toy_data, tmp_path):
    classes, webm = ["walk", "</script><b>run"], preview(open_dataset(toy_data).split("night", "train"), 0)
    clips = [
        {"id": str(n), "name": f"{n}.mp4", "predicted": classes[n % 5 == 0], "confidence": 1 - n / 1e4}
        for n in range(5000)
    ]
    facts = {"domain": "night", "classes": classes, "clips": clips, "given": {}}
    (tmp_path / "page.html").write_text(rendered("many", facts, [webm] * len(clips)))
    page.goto((tmp_path / "page.html").as_uri())
    page.select_option("#filter", classes[1])
    page.select_option("#order", "doubt")
    expect(page.locator("#place")).to_have_text("1\N{EN DASH}12 of 1000")
    expect(page.locator("figure").first).to_contain_text(f"{classes[1]} 50% 4995.mp4")
    start = time.monotonic()
    for _ in range(30):
        page.keyboard.press("Enter")
    expect(page.locator("#save")).to_have_text("Save 30 labels")
    assert time.monotonic() - start < 15
    assert page.locator("video").count() == 12


def test_a_preview_of_a_dark_clip_is_bright_and_moves(toy_data):
    split = open_dataset(toy_data).split("night", "train")
    frames = decode_all(preview(split, 0))
    assert frames.mean() > 80 > 2 * decode_all(split.read(0)).mean()
    assert np.abs(frames[0].astype(int) - frames[-1]).max() > 20


@given(st.integers(0, 1000))
def test_the_first_clips_cover_the_groups_that_are_in_doubt_and_have_no_label(seed):
    generator, groups = torch.Generator().manual_seed(seed), torch.arange(4).repeat(10)
    features = torch.eye(4).repeat(1, 8)[groups] + 0.05 * torch.randn(40, 32, generator=generator)
    probabilities = torch.tensor([[0.5, 0.5], [0.55, 0.45], [1, 0], [0.5, 0.5]])[groups]
    order = labelling_order(features, torch.ones(32), probabilities, torch.arange(40) == 3)
    assert (groups[order[:2]].tolist(), order[-1], sorted(order)) == ([0, 1], 3, list(range(40)))
