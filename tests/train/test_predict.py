import csv
import json
import shutil
import sys
import threading
from fractions import Fraction
from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.commands import acan, refusal, run_command, spawn, train
from support.videos import pictures, write_video
from typer import BadParameter

from acan_data.system.threads import chain_ahead, map_ahead
from acan_data.video import footage
from acan_data.video.encode import encode_losslessly
from acan_data.video.footage import Footage
from acan_data.video.survey import survey
from acan_train import load_model
from acan_train.cli.arguments import frame_rate

RIDGE = "--recipe", "default", "--encoder", "small", "--weights", "none", "--precision", "fp32"


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("flags", [(), RIDGE], ids=["pixels", "features"])
def test_a_file_gets_what_scoring_gave_it_at_any_stored_size(toy_videos, tmp_path, tmp_path_factory, flags):
    if not (data := tmp_path_factory.getbasetemp() / "scaled").exists():
        long = write_video(data.with_name("long.mkv"), pictures(150, 90, 120))
        acan("build", "custom", toy_videos, f"--domain=night={long}", "--short-side", 24, "--out", data)
    run = train(data, tmp_path / "run", *flags)
    videos = toy_videos / "night/test"
    acan("predict", run, videos, "--csv", tmp_path / "out.csv", "--cache", tmp_path / "empty")
    scored = {row["name"]: float(row["p(rise)"]) for row in rows_of(run / "predictions.csv")}
    predicted = {row["path"].rpartition("/")[2]: float(row["p(rise)"]) for row in rows_of(tmp_path / "out.csv")}
    assert predicted == pytest.approx(scored, abs=1e-4)


def test_a_recording_of_several_actions_gets_a_row_for_each(toy_run, toy_videos, tmp_path):
    clips = [path for name in ("rise", "grow", "fall") for path in sorted(toy_videos.glob(f"night/train/{name}/*"))]
    frames = [shown.frame for clip in clips for shown in Footage(clip, survey(clip))]
    (recording := tmp_path / "recording.mp4").write_bytes(encode_losslessly(frames, Fraction(30)))
    model, each = load_model(toy_run), len(frames) / len(clips) / 30
    alone = [prediction.class_name for prediction in model.predict(clips)]
    assert len(set(alone)) > 1
    acan("predict", toy_run, recording, "--csv", tmp_path / "out.csv", "--window", each)
    rows = rows_of(tmp_path / "out.csv")
    changes = [at for at in range(len(alone)) if at == 0 or alone[at] != alone[at - 1]]
    assert [row["class"] for row in rows] == [alone[at] for at in changes]
    assert [float(row["start"]) for row in rows] == pytest.approx([at * each for at in changes], abs=1e-3)
    assert float(rows[-1]["stop"]) == pytest.approx(len(frames) / 30, abs=1e-3)
    assert model.config.windows.seconds == pytest.approx(each, abs=0.05)
    assert len(model.predict(recording).windows) > 1
    assert [row["start"] for row in json.loads(acan("predict", toy_run, recording, "--window", 99, "--json"))] == [None]


def test_a_file_is_decoded_once(toy_run, tmp_path, monkeypatch):
    decoded, frames = [], footage.decoded
    monkeypatch.setattr(footage, "decoded", lambda *video: (decoded.append(1) or frame for frame in frames(*video)))
    videos = [write_video(tmp_path / "a.mp4", pictures(20)), write_video(tmp_path / "b.webm", pictures(90), "libvpx")]
    load_model(toy_run).predict(videos)
    assert len(decoded) == 110


def test_a_broken_file_among_others_shifts_no_answer(toy_run, toy_videos, tmp_path):
    videos = shutil.copytree(toy_videos / "night/train", tmp_path / "videos")
    good = sorted(videos.glob("*/*"))
    (videos / "grow/broken.mp4").write_text("no video")
    status, out, err = run_command("predict", toy_run, videos, "--json", "--workers", 3)
    assert (status, "broken.mp4 cannot be decoded" in err) == (1, True)
    model = load_model(toy_run)
    alone = {str(video): model.predict(video).probabilities["rise"] for video in good}
    assert {row["path"]: row["probabilities"]["rise"] for row in json.loads(out)} == pytest.approx(alone, abs=1e-5)


MISTAKES = """
import sys
from acan_train.cli import main
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as stop:
        print(bool(stop.code), "torch" in sys.modules)
"""


def test_a_mistake_is_reported_before_torch_is_loaded(toy_run, toy_videos):
    good = f"predict {toy_run} {toy_videos}"
    lines = [f"predict {toy_run} absent.mp4", f"predict {toy_videos} {toy_videos}", f"{good} --device gpu"]
    lines += [f"{good} --window 0", f"{good} --csv {toy_run}/run.json", "export /absent --out x", "review /absent"]
    assert spawn(sys.executable, "-c", MISTAKES, *lines).splitlines() == ["True False"] * len(lines)
    assert "no device cuda:99" in refusal(*good.split(), "--device", "cuda:99")


def test_opening_the_defaults_encoders_does_not_wait_for_torchs_compiler():
    script = "import sys; from acan_train.encoders import blank; blank('vjepa2-ssv2'), blank('xclip'); "
    assert spawn(sys.executable, "-c", script + "print('torch._dynamo' in sys.modules)") == "False\n"


def test_reading_ahead_keeps_the_order_raises_and_lets_go_of_its_threads():
    assert list(chain_ahead(range, range(30), 3)) == [item for key in range(30) for item in range(key)]
    with pytest.raises(ZeroDivisionError):
        list(chain_ahead(lambda key: [1 / key], [1, 0], 2))
    before, endless = set(threading.enumerate()), chain_ahead(count, [0, 100], 2)
    assert list(islice(endless, 3)) == [0, 1, 2]
    endless.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
        assert not thread.is_alive()


def test_a_damaged_recording_gets_rows_at_its_true_times_and_a_word_on_the_rest(toy_run, tmp_path):
    content = write_video(tmp_path / "a.mkv", pictures(300), options={"g": "10"}).read_bytes()
    third = len(content) // 3
    (tmp_path / "a.mkv").write_bytes(content[:third] + bytes(third) + content[2 * third :])
    prediction = load_model(toy_run).predict(tmp_path / "a.mkv", window=1)
    ((start, stop),) = prediction.lost
    assert 2.5 < start < 3.5 < 6.5 < stop < prediction.windows[-1].stop == 10
    assert all(window.stop < start + 0.01 or window.start > stop - 0.01 for window in prediction.windows)
    code, _, logged = run_command("predict", toy_run, tmp_path / "a.mkv")
    assert code == 0
    assert f"{tmp_path}/a.mkv is damaged, and seconds {start:.1f} to {stop:.1f} are lost.\n" in logged


def test_a_long_folder_of_frames_needs_its_rate_for_times(toy_run, tmp_path):
    for number, frame in enumerate(pictures(60)):
        Image.fromarray(frame).save(tmp_path / f"{number:05}-capture.jpg")
    assert "--fps" in refusal("predict", toy_run, tmp_path, "--window", 1)
    assert json.loads(acan("predict", toy_run, tmp_path, "--window", 1, "--fps", 10, "--json"))[-1]["stop"] == 6


def test_many_files_get_from_processes_what_they_get_from_threads(toy_run, toy_videos, tmp_path, monkeypatch):
    videos = shutil.copytree(toy_videos / "night/train", tmp_path / "videos")
    (videos / "grow/broken.mp4").write_text("no video")
    write_video(videos / "rise/long.mkv", pictures(200))
    command = "predict", toy_run, videos, "--json", "--workers", 2
    from_threads = run_command(*command)
    monkeypatch.setattr("acan_data.loading.many_files._FILES_WORTH_PROCESSES", 2)
    assert run_command(*command) == from_threads
    assert "broken.mp4 cannot be decoded" in from_threads[2]
    assert {row["start"] is None for row in json.loads(from_threads[1])} == {True, False}


@given(st.integers(0, 4), st.integers(0, 30))
def test_work_done_ahead_comes_in_order_and_is_bounded(threads, total):
    taken = []
    for number, result in enumerate(map_ahead(str, (taken.append(key) or key for key in range(total)), threads)):
        assert result == str(number) and len(taken) <= number + threads + 1
    assert len(taken) == total
    with pytest.raises(ZeroDivisionError):
        list(map_ahead(lambda key: 1 / key, [1, 0, 1], threads))


@pytest.mark.parametrize("rate", ["25/0", "-25/-1", "0", "25/nan", "1e999"])
def test_an_impossible_frame_rate_is_refused_as_one(rate):
    with pytest.raises(BadParameter, match="frame rate"):
        frame_rate(rate)
