"""Recordings to events. The recordings are staged: clips set between stretches of their own still scene."""

import csv
import json
import os
import shutil
import signal
import subprocess
import time
from itertools import count
from subprocess import PIPE

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from staged_recordings import RATE, frames_of, record, spans, staged
from support.commands import BIN, acan, refusal, run_command
from support.reference import SHARED, needs_shared
from support.videos import copy_tree, decode_all, pictures, write_video

import acan_data
import acan_train
from acan_data import AcanError, open_dataset
from acan_data.sources.columns import Headings
from acan_data.store.provenance import Cut, cuts_found_in
from acan_data.system.pipes import DrainedPipe
from acan_data.video.live import PipedFootage
from acan_train.events.prediction import Joiner, Prediction
from acan_train.events.scoring import Event, Recording, score_events
from acan_train.models.predicting import results
from acan_train.models.query import Query
from acan_train.runs.folder import RunFolder
from acan_train.runs.task import Task

RIDGE = {"recipe": "default", "encoder": "small", "weights": "none", "precision": "fp32", "log_with": "none"}
REST, CLASSES = 5, ["fall", "grow", "rise", "shrink"]


@pytest.fixture(scope="module")
def night(toy_videos, tmp_path_factory):
    """A recording with one event of each class, a dataset of it, and a model for it."""
    folder = tmp_path_factory.mktemp("night")
    clips = [frames_of(toy_videos / f"day/test/{name}/day_test_{name}_0.mp4", (64, 48)) for name in CLASSES]
    record(folder / "gate.mkv", staged(clips, REST, 2), creation_time="2026-03-01T22:00:00Z")
    data = acan_data.build({"day": toy_videos / "day/train", "night": folder / "gate.mkv"}, folder / "data")
    run = acan_train.train(data, "day", "night", folder / "run", **RIDGE)
    return folder, run, spans(clips, REST)


def test_events_follow_the_footage_and_carry_the_time_of_day(night, tmp_path):
    folder, run, truth = night
    status, printed, logged = run_command("predict", run.path, folder / "gate.mkv", "--csv", tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert np.array([(row["start"], row["stop"]) for row in rows], float) == pytest.approx(np.array(truth), abs=0.5)
    assert rows[0]["start_time"].startswith("2026-03-01T22:00:02.")
    assert (status, printed.split()[:3]) == (0, ["path", "class", "confidence"])
    said = [row["class"] for row in rows]
    assert logged == f"Found: {', '.join(f'{name} {said.count(name)}' for name in CLASSES)}.\n"

    least = sorted(float(row["confidence"]) for row in rows)[2] - 1e-6
    flags = "--json", "--min-confidence", least, "--start-time", "2027-01-01 23:59:59"
    sure = json.loads(acan("predict", run.path, folder / "gate.mkv", *flags))
    assert [row["start_time"][:13] for row in sure] == ["2027-01-02T00"] * 2
    assert "date and time" in refusal("predict", run.path, folder / "gate.mkv", "--start-time", "22:00")


@pytest.mark.parametrize(("repeats", "encoded"), [(5, 1), (8, 9)])
def test_a_short_stretch_is_classified_whole_and_a_long_one_in_windows(
    night, toy_videos, monkeypatch, repeats, encoded
):
    model, clip = night[1].model, frames_of(toy_videos / "day/test/rise/day_test_rise_0.mp4", (64, 48))
    batches, answers = [], model.answers
    monkeypatch.setattr(model, "answers", lambda *inputs: batches.append(1) or answers(*inputs))
    frames = list(staged([np.concatenate([clip[:: (-1) ** turn] for turn in range(repeats)])], REST, 2))
    assert (model.predict(frames, fps=RATE).windows[-1].stop, len(batches)) == (
        pytest.approx(2.5 + 0.8 * repeats, abs=0.3),
        encoded,
    )


def test_frames_in_memory_and_a_pipe_get_the_files_answers(night):
    folder, run, _ = night
    frames, expected = decode_all(folder / "gate.mkv"), run.model.predict(folder / "gate.mkv").windows
    command = [BIN / "acan", "predict", run.path, "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write((folder / "gate.mkv").read_bytes())
        process.stdin.flush()
        from_pipe = [json.loads(process.stdout.readline()) for _ in expected[:-1]]  # While the pipe is still open.
        from_pipe += map(json.loads, process.communicate()[0].splitlines())
    for events in (
        from_pipe,
        map(vars, run.model.predict(frames, fps=RATE).windows),
        map(vars, run.model.watch(iter(frames), RATE)),
    ):
        for event, same in zip(events, expected, strict=True):
            assert (event["start"], event["stop"]) == pytest.approx((same.start, same.stop), abs=0.01)
            assert event["probabilities"] == pytest.approx(same.probabilities, abs=1e-4)


def test_watching_an_endless_stream_gives_an_event_soon_after_it_ends(night):
    folder, run, truth = night
    frames, taken = decode_all(folder / "gate.mkv"), count()
    next(run.model.watch((frames[number % len(frames)] for number in taken), fps=RATE))
    assert next(taken) / RATE < truth[0][1] + 2.5
    with pytest.raises(AcanError, match="uint8"):
        run.model.predict(frames / 255, fps=RATE)
    with pytest.raises(AcanError, match="fps=25"):
        run.model.predict(frames)


def test_the_build_the_run_and_predict_have_the_same_events(night):
    folder, run, truth = night
    entries = sorted(open_dataset(folder / "data").split("night", "train").entries, key=lambda entry: entry.start)
    events, rows = (
        run.model.predict(folder / "gate.mkv").windows,
        csv.DictReader((run.path / "predictions.csv").read_text().splitlines()),
    )
    assert [(e.start, e.stop, e.spot.box) for e in entries] == [(e.start, e.stop, e.box) for e in events]
    assert run.metrics.outlook.videos == len(events) == len(truth)
    stored = {row["name"]: float(row["confidence"]) for row in rows}
    assert [stored[entry.name] for entry in entries] == pytest.approx([event.confidence for event in events], abs=1e-4)


def test_quiet_windows_are_neither_copies_nor_encoded_nor_adapted_on(night, toy_videos, tmp_path, monkeypatch):
    folder, run, _ = night
    grid = acan_data.build(
        {"day": toy_videos / "day/train", "night": folder / "gate.mkv"}, tmp_path / "grid", window=0.8
    )
    windows = grid.split("night", "train").entries
    assert (
        4
        <= len(Task.between(grid, ["day"], "night").target)
        == sum(not entry.still for entry in windows)
        <= 8
        < len(windows) / 3
    )
    still = write_video(tmp_path / "still.mkv", np.repeat(pictures(1), 90, 0), options={"qp": "0"})
    monkeypatch.setattr(run.model.frozen, "encode", None)
    assert (run.model.predict(still).class_name, run.model.predict(still).windows) == ("no action", ())
    both = f"--domain=day={toy_videos}/day/train", f"--domain=night={still}"
    assert "Nothing moves in the recordings of 'night'" in refusal("build", "custom", *both, "--out", tmp_path / "data")
    logged = run_command("build", "custom", f"--domain=night={still}", "--window", 1, "--out", tmp_path / "data")
    assert ("3 clips" in logged[1], "cop" in logged[2] + acan("verify", tmp_path / "data")) == (True, False)


def test_where_the_source_is_as_still_nothing_is_held_back_and_a_mix_erases_no_event(night, toy_videos, tmp_path):
    folder = night[0]
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda parts: parts if parts[:2] == ("day", "train") else None)
    for number, path in enumerate(sorted(videos.glob("*/*/*/*"))[::2]):
        (videos / "day/train/nothing").mkdir(exist_ok=True)
        record(videos / f"day/train/nothing/{number}.mp4", staged([frames_of(path, (64, 48))[:1]], 0.8, 2))
    data = acan_data.build({"day": videos / "day", "night": folder / "gate.mkv"}, tmp_path / "data")
    mix = dict.fromkeys(CLASSES, 0.1) | {"nothing": 99.6}
    run = acan_train.train(data, "day", "night", tmp_path / "run", target_mix=mix, **RIDGE)
    assert run.model.config.still_classes == ("nothing",)
    assert run.metrics.outlook.videos == len(data.split("night", "train"))
    task = Task.between(data, ["day"], "night")
    quiet = np.mean([entry.still for entry in task.target.entries])
    assert task.mix(mix)[task.classes.index("nothing")] == pytest.approx(quiet) and quiet < 0.9


def test_noted_events_score_a_recording(night, tmp_path):
    folder, run, truth = night
    said = [event.class_name for event in run.model.predict(folder / "gate.mkv").windows]
    rows = [(*truth[0], said[0].upper()), (*truth[1], "hop"), (truth[1][1] + 1, truth[1][1] + 2, "hop")]
    (tmp_path / "truth.csv").write_text(
        "path,start,stop,label\n" + "".join(f"{folder}/gate.mkv,{a},{b},{c}\n" for a, b, c in rows)
    )
    scores = acan_train.evaluate(run, segments=tmp_path / "truth.csv")
    assert (scores.classes[said[0]].found, scores.classes["hop"].missed, scores.classes["hop"].other_class) == (1, 2, 1)
    assert sum(own.false_alarms_an_hour for own in scores.classes.values()) == pytest.approx(3 * 3600 / 23.04, rel=0.02)
    assert "3 false alarms, 1 give a noted event the wrong class, and 2 lie" in acan(
        "eval", run.path, "--segments", tmp_path / "truth.csv"
    )


def noted(path, *rows, header="path,start,stop,label"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.mark.parametrize(
    ("row", "cause"),
    [("20,30,fall", "run past the end"), ("5,6,", "times but no label"), ("5,6,fal", "but it has 'fall'")],
)
def test_a_slip_in_the_noted_events_is_named_with_its_line(night, tmp_path, row, cause):
    table = noted(tmp_path / "truth.csv", (night[0] / "gate.mkv", 1, 2, "rise"), (night[0] / "gate.mkv", row))
    assert cause in refusal("eval", night[1].path, "--segments", table).partition("line 3")[2]


def test_noted_events_may_have_headings_and_a_folder_of_their_own(night, tmp_path):
    folder, run, truth = night
    table = noted(tmp_path / "elan.csv", ("gate.mkv", *truth[0], "fall"), header="file,Onset,Offset,label")
    columns = "--column", "start=Onset", "--column", "stop=Offset"
    adapt = (
        "adapt",
        run.path,
        "--data",
        folder / "data",
        "--target",
        "night",
        "--out",
        tmp_path / "run",
        "--labels",
        table,
    )
    for command in (("eval", run.path, "--root", folder, "--segments", table), adapt):
        assert " ".join(columns) in refusal(*command)
        assert "fall" in acan(*command, *columns)


def test_a_label_goes_by_the_footage_that_its_path_names(night, toy_videos, tmp_path):
    folder, run, truth = night
    clips = [frames_of(toy_videos / f"day/test/{name}/day_test_{name}_1.mp4", (64, 48)) for name in CLASSES]
    record(other := tmp_path / "gate.mkv", staged(clips, REST, 2))
    labels = noted(tmp_path / "labels.csv", ("gate.mkv", *truth[2], "Hop"))
    with pytest.raises(AcanError, match="other footage"):
        acan_train.adapt(run, folder / "data", "night", tmp_path / "run", labels=labels)

    both = {"day": toy_videos / "day/train", "night": [folder / "gate.mkv", other]}
    data, renamed = acan_data.build(both, tmp_path / "data"), shutil.copy(folder / "gate.mkv", tmp_path / "copy.mkv")
    chosen = [
        {entry.content for entry in Task.between(data, ["day"], "night", (table, Headings())).labelled.entries}
        for table in (labels, noted(tmp_path / "copy.csv", (renamed, *truth[2], "Hop")))
    ]
    first = {entry.content for entry in open_dataset(folder / "data").split("night", "train").entries}
    assert chosen[0] and not chosen[0] & first and chosen[1] and chosen[1] <= first


def test_a_clips_name_that_is_a_file_goes_by_its_footage_too(toy_videos, toy_data, tmp_path):
    stored, other = sorted(toy_videos.glob("night/train/fall/*"))[:2]
    labels = noted(tmp_path / "labels.csv", (stored.name, "rise"), header="name,label"), Headings()
    shutil.copy(stored, tmp_path)
    assert Task.between(open_dataset(toy_data), ["day"], "night", labels).labelled.names == [stored.name]
    shutil.copy(other, tmp_path / stored.name)
    with pytest.raises(AcanError, match="other footage"):
        Task.between(open_dataset(toy_data), ["day"], "night", labels)


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        *(f"cameras/{name}" for name in ("paused.ts", "idle-rate.mkv", "damaged-middle.mkv", "thermal.mkv")),
        *("wide-pixels.mp4", "full-range.mkv", "low-rate.wmv", "animated.gif", "joined.ts", "recorders/far-figure.mp4"),
    ],
)
def test_every_stored_clip_is_recognised_in_its_file(tmp_path, name):
    for window in (30, 1.3):
        data = acan_data.build({"night": SHARED / "inputs" / name}, tmp_path / "data", window=window)
        cuts = set(map(Cut.of, data.split("night", "train").entries))
        assert cuts_found_in(SHARED / "inputs" / name, cuts) == cuts


@pytest.mark.parametrize("taught_as", ["labels", "labels of format 3", "source"])
def test_events_that_the_model_was_trained_on_are_not_scored(night, toy_videos, tmp_path, taught_as):
    folder, run, truth = night
    rows = [
        (shutil.copy(folder / "gate.mkv", tmp_path / "copy.mkv"), *pair[0], pair[1])
        for pair in zip(truth, CLASSES, strict=True)
    ]
    taught = noted(tmp_path / "taught.csv", *rows[:2])
    if taught_as == "source":
        data = acan_data.build({"day": taught, "night": toy_videos / "night/train/fall"}, tmp_path / "data")
        model = acan_train.train(data, "day", "night", tmp_path / "run", **RIDGE).model
    else:
        grid = {"window": run.model.config.windows.seconds} if "3" in taught_as else {}
        data = acan_data.build(
            {"day": toy_videos / "day/train", "night": folder / "gate.mkv"}, tmp_path / "data", **grid
        )
        model = acan_train.adapt(run, data, "night", tmp_path / "run", labels=taught).model
    model = model.changed(labelled_cuts=()) if "3" in taught_as else model
    scores = acan_train.evaluate(model, segments=noted(tmp_path / "truth.csv", *rows))
    assert (scores.trained_on, [scores.classes[name].events for name in CLASSES]) == (2, [0, 0, 1, 1])
    assert sum(each.found + each.false_alarms for each in scores.classes.values()) == 2
    with pytest.raises(AcanError, match="trained on every event"):
        acan_train.evaluate(model, segments=taught)


@pytest.mark.parametrize("command", ["train", "adapt"])
def test_noted_events_label_their_windows_and_may_bring_a_class(night, tmp_path, command):
    folder, run, truth = night
    (labels := tmp_path / "noted.csv").write_text(
        f"path,start,stop,label\ncamera/gate.mkv,{truth[2][0]},{truth[2][1]},Hop\n"
    )
    if command == "train":
        again = acan_train.train(folder / "data", "day", "night", tmp_path / "run", labels=labels, **RIDGE)
    else:
        again = acan_train.adapt(run, folder / "data", "night", tmp_path / "run", labels=labels)
    assert again.model.config.classes == [*CLASSES, "Hop"]
    assert set(RunFolder(again.path).read_record()["labels"].values()) == {"Hop"}
    rows = list(csv.DictReader((again.path / "predictions.csv").read_text().splitlines()))
    starts = {float(row["name"].partition("@")[2].partition("-")[0]) for row in rows if row["class"] == "Hop"}
    assert starts and all(abs(start - truth[2][0]) < 1 for start in starts)


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1, max_size=12))
def test_joining_keeps_every_windows_class_and_bridges_no_pause(drawn):
    windows, clock, joiner = [], 0, Joiner()
    for chance, follows_a_pause in drawn:
        clock += 1 + follows_a_pause
        answer = Prediction.of({"a": round(chance, 2) + 0.001, "b": 0.999 - round(chance, 2)}, None, None)
        windows.append(answer.at(clock, clock + 1))
    joined = [event for window in windows for event in joiner.add(window, False)] + joiner.finish()
    assert [(at, row.label) for row in joined for at in range(row.start, row.stop)] == [
        (w.start, w.label) for w in windows
    ]
    assert len({(row.stop, row.label) for row in joined} & {(row.start, row.label) for row in joined}) == 0


@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=9))
def test_the_truth_scores_perfectly_and_one_row_for_all_is_a_false_alarm(names):
    truth = [Event(10 * at, 10 * at + 2, name) for at, name in enumerate(names)]
    perfect, blanket = (
        score_events([Recording(truth, said, 3600)], "ab").classes for said in (truth, [Event(0, 100, "a")])
    )
    assert [(own.found, own.missed, own.false_alarms) for own in perfect.values()] == [
        (names.count(n), 0, 0) for n in "ab"
    ]
    assert (blanket["a"].false_alarms, blanket["b"].found) == (1, 0)


def test_a_label_for_an_event_that_was_not_found_is_left_out(night, tmp_path):
    folder, _, truth = night
    table = noted(
        tmp_path / "labels.csv", (folder / "gate.mkv", *truth[1], "Hop"), (folder / "gate.mkv", 0.2, 1, "fall")
    )
    assert len(Task.between(open_dataset(folder / "data"), ["day"], "night", (table, Headings())).labelled) == 1


def in_files(folder, names, frames, seconds):
    return [record(folder / name, frames[at * seconds * RATE :][: seconds * RATE]) for at, name in enumerate(names)]


def test_consecutive_files_are_one_recording_to_predict_and_to_a_build(night, toy_videos, tmp_path):
    folder, run, truth = night
    names = ["23.59.52.mp4", "23.59.59.mp4", "00.00.06.mp4", "00.00.13.mp4"]
    (tmp_path / "camera").mkdir()
    # The third event runs from the second file into the third, and the last file is short and quiet.
    files = in_files(
        tmp_path / "camera",
        [f"{1 + (at > 1)}_{name}" for at, name in enumerate(names)],
        decode_all(folder / "gate.mkv"),
        7,
    )
    predictions = run.model.predict(files, start_time="2026-03-01 23:59:52")
    events = [
        (7 * at + each.start, 7 * at + each.stop) for at, whole in enumerate(predictions) for each in whole.windows
    ]
    assert np.array(events) == pytest.approx(np.array(truth), abs=0.5)
    assert (predictions[-1].class_name, f"{predictions[2].start_time:%d %X}") == ("no action", "02 00:00:06")
    data = acan_data.build({"day": toy_videos / "day/train", "night": tmp_path / "camera"}, tmp_path / "data")
    stored = sorted((entry.recording, entry.start, entry.stop) for entry in data.split("night", "train").entries)
    assert stored == [
        (file.name, e.start, e.stop) for file, whole in zip(files, predictions, strict=True) for e in whole.windows
    ]


@needs_shared
@pytest.mark.parametrize(
    ("name", "start_time", "times", "clock"),
    [
        ("phone", None, (3, 5), "22:00:0"),
        ("chapters/GX020001.mp4", None, (3, 5), "22:00:2"),
        ("clock-change.mp4", "2026-10-25 02:59:50 Europe/Berlin", (13, 15), "02:00:0"),
        ("segments", None, (8.5, 11.5), ""),
        ("slow-large.mp4", None, (3, 23), ""),
        ("far-figure.mp4", None, (2, 7), ""),
    ],
)
def test_the_sample_recorders_have_their_events_at_the_right_times(night, name, start_time, times, clock):
    flags = ["--start-time", start_time] if start_time else []
    rows = json.loads(acan("predict", night[1].path, SHARED / "inputs/recorders" / name, "--json", *flags))
    assert (rows[0]["start"], rows[-1]["stop"]) == pytest.approx(times, abs=0.7)
    assert (rows[0]["start_time"] or "")[11:18] == clock
    assert not start_time or rows[0]["start_time"].endswith("+01:00")


def piped(content):
    reading, writing = os.pipe()
    pipe = DrainedPipe(reading)
    with os.fdopen(writing, "wb") as sender:
        sender.write(content)
    return pipe


@needs_shared
def test_a_stream_that_is_joined_late_counts_from_its_start(night):
    stream = piped((SHARED / "inputs/recorders/joined-late.ts").read_bytes())
    (_, event), _ = results(night[1].model, [stream], Query(start_time="now"))
    assert min(abs(event.start - start) for start in (3, 8)) < 0.5
    assert abs(event.start_time.timestamp() - time.time()) < 60


def test_a_model_that_falls_behind_classifies_less_often_and_reports_a_long_event_in_parts(
    night, toy_videos, tmp_path, monkeypatch
):
    model, clip = night[1].model, frames_of(toy_videos / "day/test/rise/day_test_rise_0.mp4", (64, 48))
    frames = staged([np.concatenate([clip[:: (-1) ** turn] for turn in range(10)])], 1, 2)
    batches, answers = [], model.answers
    monkeypatch.setattr(model, "answers", lambda *inputs: batches.append(1) or answers(*inputs))
    monkeypatch.setattr(PipedFootage, "delay", 2)  # No test judges a time.
    *events, _ = (
        event for _, event in results(model, [piped(record(tmp_path / "a.mkv", frames).read_bytes())], Query())
    )
    assert [event.continues for event in events] == [True, False]
    assert (len(batches), events[0].stop, events[1].stop) == (1, events[1].start, pytest.approx(8.5, abs=0.5))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stream_writes_each_row_at_once_and_ends_cleanly_on_a_signal(night, tmp_path, stop):
    folder, run, _ = night
    command = [BIN / "acan", "predict", run.path, "-", "--csv", tmp_path / "a.csv"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:
        process.stdin.write((folder / "gate.mkv").read_bytes())
        _, *rows = (process.stdout.readline() for _ in range(4))
        assert len((tmp_path / "a.csv").read_text().splitlines()) > len(rows)
        process.send_signal(stop)
        assert (process.wait(60), process.stderr.read()[:6]) == (0, b"Found:")


def test_a_pipe_is_drained_while_nothing_reads_it():
    pipe = piped(content := os.urandom(2**22))
    assert b"".join(iter(lambda: pipe.read1(5000), b"")) == content
