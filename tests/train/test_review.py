"""The page in real browsers: Chromium from the PATH, and Playwright's Firefox and WebKit where they are installed."""

import csv
import os
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright
from staged_recordings import frames_of, record, staged
from support.commands import acan, run_command, train, training_flags
from support.videos import copy_tree, decode_all

import acan_train
from acan_data import open_dataset
from acan_train.review.order import labelling_order
from acan_train.review.page import rendered
from acan_train.review.previews import preview
from acan_train.runs.folder import RunFolder

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
RIDGE = "--recipe", "default", "--encoder", "small", "--weights", "none"
SIDES = ("left", "right"), ("top", "bottom")
ODD_NAME = '=1+1, "<img src=x onerror=alert(1)><!--<script>.mp4'
CLASSES, LONG_NAME = ["walk", "</script><b>run"], "a-very-long-name-" * 8 + ".mkv"


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def browser(request, tmp_path_factory):
    """With a profile on disk, as a user's has, since the tests rely on its storage."""
    with sync_playwright() as playwright:
        kind, path = getattr(playwright, request.param), CHROMIUM if request.param == "chromium" else None
        is_required = request.param == "chromium" and "CI" in os.environ
        if not (path or is_required or Path(kind.executable_path).exists()):
            pytest.skip(f"needs `playwright install {request.param}`")
        with kind.launch_persistent_context(
            tmp_path_factory.mktemp("profile"), executable_path=path, has_touch=True
        ) as context:
            yield context


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog) if dialog.type == "alert" else dialog.accept(page.typed))
        page.typed = "Hop"
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
        yield page
        page.evaluate("localStorage.clear()")
        assert faults == []


@pytest.fixture
def show(page, toy_data, tmp_path):
    """Opens the page of a made-up recording, in which every fifth window is of the second class."""
    mp4, rate = preview(open_dataset(toy_data).split("night", "train"), [0], 1)

    def show(count=6, given=None, classes=CLASSES, length=None):
        clips = [
            {"name": f"{n}.mp4", "recording": LONG_NAME, "file": "", "start": 2 * n, "stop": 2 * n + 2, "rate": rate}
            | {"predicted": CLASSES[n % 5 == 0], "confidence": 1 - n / 1e4, "unfamiliar": n == 3}
            | {"parts": [{"id": str(n), "name": f"{n}.mp4", "firstFrame": ""}], "length": length or 3 * count}
            for n in range(count)
        ]
        facts = {"domain": "night", "classes": classes, "clips": clips, "given": given or {}, "established": CLASSES}
        (tmp_path / "page.html").write_text(rendered("run", facts, [mp4] * count))
        visit(page, tmp_path / "page.html")

    return show


def visit(page, path):
    page.goto(path.as_uri())
    until_ready(page)


def until_ready(page):
    page.wait_for_selector("#classes button")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def labels_in(page):
    return page.locator("#queue li").evaluate_all(
        "rows => rows.map(row => row.querySelector('.label')?.textContent ?? '')"
    )


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    return Path(download.value.path())


def test_labels_from_key_presses_survive_a_reload_and_train_the_next_run(page, toy_videos, tmp_path):
    def shared_names(parts):
        name = ODD_NAME if "rise_0" in parts[3] else parts[3].rpartition("_")[2]
        return (*parts[:3], name) if parts[:2] == ("night", "train") else parts

    acan("build", "custom", copy_tree(toy_videos, tmp_path / "videos", shared_names), "--out", tmp_path / "data")
    run = train(tmp_path / "data", tmp_path / "run", *RIDGE)
    acan("review", run)
    visit(page, run / "review.html")
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    split = open_dataset(tmp_path / "data").split("night", "train")
    entries, meant = dict(zip(split.names, split.entries, strict=True)), {}
    for key, name in [("+", "Hop"), ("-", "none of these"), ("?", None), *[(None, None)] * 12]:
        entry = entries[page.text_content("#name")]
        meant |= {} if key == "?" else {entry.content: name or split.classes[entry.label]}
        press(page, key or str(1 + entry.label))
    last = page.text_content("#name")
    page.reload()
    expect(page.locator("#name")).to_have_text(last)
    labels = shutil.copy(saved(page), tmp_path / "labels.csv")
    assert not any(row[0].startswith("=") for row in csv.reader(labels.read_text().splitlines()))

    again = train(tmp_path / "data", tmp_path / "again", *RIDGE, "--labels", labels)
    assert RunFolder(again).read_record()["labels"] == meant
    acan("review", again)
    page.evaluate("localStorage.clear()")
    visit(page, again / "review.html")
    expect(page.locator("#save")).to_have_text("Save 14 labels")


def test_only_the_clip_on_the_screen_is_labelled_and_each_label_can_be_undone(page, show):
    show(4, {"2": "walk"})
    press(page, "1", "2", "Backspace")
    assert (labels_in(page), page.text_content("#place")) == (["walk", "", "walk", ""], "2 of 4")
    page.locator("#classes button").nth(1).dblclick()
    assert labels_in(page) == ["walk", CLASSES[1], "walk", ""]
    press(page, "2", "1", "2", "2", "Delete")
    assert labels_in(page) == ["walk", CLASSES[1], CLASSES[1], "walk"]
    press(page, "Backspace", "Backspace")
    assert labels_in(page) == ["walk", CLASSES[1], "walk", ""]


def test_a_later_runs_labels_win_and_new_classes_lose_none(page, show):
    show(4)
    press(page, "1", "1", "1")
    saved(page)
    press(page, "1")
    show(4, classes=[*CLASSES, "hop"])
    assert labels_in(page) == ["walk"] * 4
    show(4, {"0": "walk", "1": CLASSES[1]})  # The saved file was edited: one label is changed, and one is gone.
    assert labels_in(page) == ["walk", CLASSES[1], "", "walk"]


def test_no_label_is_lost_between_the_pages_of_two_runs(page, show):
    show(40)
    press(page, *"1" * 20)
    first = {row["digest"]: row["label"] for row in csv.DictReader(saved(page).read_text().splitlines())}
    press(page, *"2" * 10)
    saved(page)
    press(page, *"2" * 3)
    expected = ["walk"] * 20 + [CLASSES[1]] * 13 + [""] * 7
    for given_to_the_run in (first, {}, first):
        show(40, given_to_the_run)
        assert labels_in(page) == expected
        assert len(saved(page).read_text().splitlines()) == 1 + 33


def test_a_label_that_was_changed_after_its_file_was_saved_stays_changed(page, show):
    show(4)
    press(page, "1", "1", "1")
    saved(page)
    press(page, "ArrowLeft", "Delete", "ArrowLeft", "2")
    saved(page)
    show(4, dict.fromkeys("012", "walk"))
    assert labels_in(page) == ["walk", CLASSES[1], "", ""]
    show(4, {"3": "walk"})  # A run on some other file.
    assert labels_in(page) == ["walk", CLASSES[1], "", "walk"]


def test_a_new_class_keeps_its_key(page, show):
    show()
    press(page, "ArrowRight")
    for page.typed in ("zoom", "amble"):
        press(page, "+", "ArrowLeft", "ArrowLeft")
    keys = page.locator("#classes button").all_text_contents()
    assert keys[2:4] == ["3 zoom", "4 amble"]
    for later in ({}, {"given": {"0": "amble", "1": "zoom"}, "classes": [*CLASSES, "amble", "zoom"]}):
        show(**later)
        assert page.locator("#classes button").all_text_contents() == keys


def test_whatever_the_page_accepts_goes_round_the_loop_of_saving_training_and_reviewing(page, toy_data, tmp_path):
    run, meant = train(toy_data, tmp_path / "0", *RIDGE), []
    for number, names in enumerate([["ball", "NA"], ["1.0", '["x"]', "#REF!"], ["call"]], start=1):
        acan("review", run)
        visit(page, run / "review.html")
        for page.typed in names:
            press(page, "+")
        press(page, "1")
        meant += [*names, "fall"]
        labels = shutil.copy(saved(page), tmp_path / "labels.csv")
        code, _, logged = run_command(
            "train", *training_flags(toy_data, run := tmp_path / str(number), *RIDGE, "--labels", labels)
        )
        assert code == 0, logged
        assert sorted(RunFolder(run).read_record()["labels"].values()) == sorted(meant)
        assert f"{len(meant)} labelled and {16 - len(meant)} unlabelled of night" in logged


@pytest.mark.parametrize("outcome", ["resolve", "reject"])
def test_storage_is_left_alone_until_the_browser_has_answered_the_page(page, show, outcome):
    """Chromium would now and then keep none of the labels. It cannot be made to, so its answer is delayed instead."""
    page.add_init_script(f"""
        const storage = Object.getOwnPropertyDescriptor(window, "localStorage").get.bind(window);
        const databases = indexedDB.databases.bind(indexedDB);
        window.steps = [];
        Object.defineProperty(window, "localStorage", {{ get: () => (steps.push("storage"), storage()) }});
        indexedDB.databases = () => databases().then(() => new Promise((resolve, reject) =>
            setTimeout(() => (steps.push("answer"), {outcome}()), 100)));
    """)
    show()
    assert page.evaluate("steps")[:2] == ["answer", "storage"]


def test_a_clip_can_be_paused_stepped_brightened_and_enlarged(page, show):
    show()
    video = page.locator("video")
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    press(page, " ", ".")
    first = video.evaluate("video => video.currentTime")
    press(page, ".")
    assert video.evaluate("video => video.paused && video.currentTime") not in (False, first)
    width = video.bounding_box()["width"]
    for slider in ("#brightness", "#zoom"):
        page.fill(slider, "2")
    expect(video).to_have_css("filter", "brightness(2)")
    assert video.bounding_box()["width"] == pytest.approx(2 * width) and width > 700


def test_five_thousand_clips_filter_have_a_timeline_and_agree_with_the_menus_after_back(page, show, tmp_path):
    show(5000)
    page.mouse.wheel(0, 5000)
    expect(page.locator("video")).to_be_in_viewport(ratio=1)
    page.locator("#timeline button").nth(3).dispatch_event("click")
    expect(page.locator("#time")).to_have_text("00:06.0 to 00:08.0")
    page.select_option("#state", "unfamiliar")
    expect(page.locator("#queue li")).to_have_count(1)
    (tmp_path / "other.html").write_text("")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    until_ready(page)
    assert page.locator("#queue li").count() == (1 if page.input_value("#state") == "unfamiliar" else 5000)


def test_on_a_phone_nothing_covers_the_clip_and_touch_clears_a_label(page, show):
    page.set_viewport_size({"width": 390, "height": 700})
    show(given={"0": "walk"})
    header, video = (page.locator(name).bounding_box() for name in ("header", "video"))
    assert video["y"] >= header["height"] and video["height"] > 180
    for name in ("#time", "#clear", "#save"):
        expect(page.locator(name)).to_be_in_viewport(ratio=1)
    page.tap("#previous")
    page.tap("#clear")
    assert labels_in(page) == [""] * 6


def test_on_a_phone_held_sideways_undo_is_in_reach(page, show):
    page.set_viewport_size({"width": 740, "height": 320})
    show()
    for name in ("#undo", "#classes button >> nth=0", "#save", "video"):
        expect(page.locator(name)).to_be_in_viewport(ratio=1)
    page.tap("#classes button >> nth=0")
    page.tap("#undo")
    assert labels_in(page) == [""] * 6


def test_an_hours_timeline_has_an_axis_and_no_block_covers_another(page, show):
    show(40, length=3600)
    boxes = page.locator("#timeline button").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    for first, second in combinations(boxes, 2):
        assert any(min(first[far], second[far]) - max(first[near], second[near]) < 0.1 for near, far in SIDES)
    assert (len(boxes), page.locator(".tick").first.text_content()) == (40, "00:00")
    assert "30:00" in page.locator(".tick").all_text_contents()


def test_the_class_menu_follows_the_users_labels_and_a_closed_menu_gives_the_keys_back(page, show):
    show()
    press(page, "+")
    page.select_option("#filter", "Hop")
    assert labels_in(page) == ["Hop"]
    page.select_option("#filter", "")
    page.locator("#state").dispatch_event("pointerdown")
    page.focus("#state")  # As a menu is left that was opened and closed again.
    press(page, "1")
    assert (labels_in(page)[0], page.input_value("#state")) == ("walk", "all")


def test_events_can_be_reviewed_with_no_model_labelled_whole_and_trained_on(page, toy_videos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    short = [frames_of(path, (64, 48)) for path in sorted(toy_videos.glob("day/test/*/*"))]
    clips = [*short, np.concatenate([short[0][:: (-1) ** turn] for turn in range(14)])]
    record(Path("gate.mp4"), staged(clips, 4, 2))
    Path("tiny.yaml").write_text("{extends: default, encoder: small, weights: none, beside: []}")
    acan("review", "gate.mp4", "--recipe", "tiny.yaml")
    visit(page, tmp_path / "review.html")
    page.select_option("#order", "name")
    count = page.locator("#queue li").count()
    assert "group 1" in page.text_content("#filter") and len(clips) - 2 <= count < len(clips) + 4
    for page.typed in ("first", "second"):
        press(page, "Enter", "+")
    for _ in range(count - 2):
        press(page, "1")
    labels = shutil.copy(saved(page), tmp_path / "labels.csv")

    acan("build", "custom", "--domain", "gate=gate.mp4", "--out", "data")
    flags = "--data", "data", "--target", "gate", "--labels", labels
    assert "for gate" in acan("train", *flags, "--recipe", "tiny.yaml", "--out", "run")
    assert RunFolder(Path("run")).read_metrics().labels_used == len(open_dataset("data").split("gate", "train")) > count
    acan("review", "run", "gate.mp4", "--out", "again.html")
    visit(page, tmp_path / "again.html")
    events = acan_train.load_model("run").predict("gate.mp4").windows
    page.select_option("#order", "name")
    assert page.locator("#queue li").count() == len(events)
    page.locator("#queue li").last.click()
    page.wait_for_function("() => document.querySelector('video').duration > 0")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(
        events[-1].stop - events[-1].start, abs=0.3
    )


def test_a_preview_of_a_dark_clip_is_bright_and_moves(toy_data):
    split = open_dataset(toy_data).split("night", "train")
    frames = decode_all(preview(split, [0], 1).mp4)
    assert frames.mean() > 80 > 2 * decode_all(split.read(0)).mean()
    assert np.abs(frames[0].astype(int) - frames[-1]).max() > 20


@given(st.integers(0, 1000))
def test_the_first_clips_cover_the_groups_that_are_in_doubt_and_have_no_label(seed):
    generator, groups = torch.Generator().manual_seed(seed), torch.arange(4).repeat(10)
    features = torch.eye(4).repeat(1, 8)[groups] + 0.05 * torch.randn(40, 32, generator=generator)
    probabilities = torch.tensor([[0.5, 0.5], [0.55, 0.45], [1, 0], [0.5, 0.5]])[groups]
    order = labelling_order(features, torch.ones(32), probabilities, torch.arange(40) == 3)
    assert (groups[order[:2]].tolist(), order[-1], sorted(order)) == ([0, 1], 3, list(range(40)))
