"""One rule for every command that writes: it replaces or deletes only what it can prove that it wrote."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from support.commands import BIN, acan, refusal, run_command, train, training_flags
from support.mounts import needs_mounts, with_small_disk
from support.videos import contents
from typer.main import get_command

from acan_data import open_dataset
from acan_data.benchmarks import catalogue
from acan_data.building import destination
from acan_data.sources import synthetic
from acan_data.system.download import Download
from acan_data.system.ownership import entries_under
from acan_train.cli import app

WRITE_NO_FILE = {"eval", "publish", "push", "verify"}
TINY = "--set", "max_steps=1", "--set", "size=32", "--set", "test_clips=1"
# Each writes into the current folder, beside which lie videos, data and run.
WRITERS = {
    "adapt": ["adapt", "../run", "--data", "../data", "--target", "night", "--out", ".", "--log-with", "none"],
    "build": ["build", "custom", "../videos", "--out", "."],
    "demo": ["demo", "--out", ".", *TINY],
    "download": ["download", "hmdb51", "--out", "."],
    "export": ["export", "../run", "--out", "."],
    "inspect": ["inspect", "../data", "--sheet", "sheet.png"],
    "predict": ["predict", "../run", "../videos/night/test/rise", "--csv", "night.csv"],
    "report": ["report", ".", "--videos", 3],
    "review": ["review", "."],
    "sweep": [
        "sweep",
        "--data",
        "../data",
        "--direction",
        "day:night",
        "--recipe",
        "demo",
        "--seeds",
        1,
        "--out",
        ".",
        *TINY,
    ],
    "train": ["train", *training_flags("../data", ".", "--log-with", "none")],
}


def test_every_command_is_known_to_write_or_not():
    assert set(get_command(app).commands) == WRITE_NO_FILE | set(WRITERS)


@pytest.fixture
def start_afresh(toy_videos, toy_data, toy_run, mirror, tmp_path, monkeypatch):
    for name, folder in {"videos": toy_videos, "data": toy_data, "run": toy_run}.items():
        (tmp_path / name).symlink_to(folder)
    mirror.files["videos.rar"] = b""
    monkeypatch.setitem(
        catalogue.PUBLIC_FILES, "hmdb51", [Download(("/videos.rar",), "md5", "d41d8cd98f00b204e9800998ecf8427e")]
    )
    monkeypatch.setattr(
        synthetic, "synthetic_collection", partial(synthetic.synthetic_collection, train_clips=1, test_clips=1)
    )

    def start(command):
        folder = tmp_path / f"attempt-{len(list(tmp_path.iterdir()))}"
        shutil.copytree(toy_run, folder) if command in ("report", "review") else folder.mkdir()
        monkeypatch.chdir(folder)
        return folder

    return start


def state_of(folder):
    return {path: path.readlink() if path.is_symlink() else path.read_bytes() for path in entries_under(folder)}


@pytest.mark.parametrize("command", WRITERS)
def test_a_users_file_or_link_where_a_command_writes_is_left_alone(command, start_afresh):
    folder = start_afresh(command)
    given = set(entries_under(folder))
    acan(*WRITERS[command])
    written = [path.relative_to(folder) for path in set(entries_under(folder)) - given]
    # Trackers and a job's output are only ever added to.
    written = [
        path for path in written if not (path.name.startswith(".") or "trackers" in path.parts or path.suffix == ".log")
    ]
    one_of_each_kind = {
        (path.parts[0], path.name if len(path.parts) < 3 else path.suffix): path for path in sorted(written)
    }
    assert one_of_each_kind
    if command != "predict":
        acan(*WRITERS[command])  # What it wrote itself is not in its way.
    for path in one_of_each_kind.values():
        for plant in (lambda at: at.write_text('{"mine": 1}'), lambda at: at.symlink_to("../videos")):
            folder = start_afresh(command)
            path.parent.mkdir(parents=True, exist_ok=True)
            plant(path)
            before = state_of(folder)
            status, _, message = run_command(*WRITERS[command])
            assert status == 1, path
            assert "Error" in message
            assert {key: value for key, value in state_of(folder).items() if key.suffix != ".lock"} == {
                key: value for key, value in before.items() if key.suffix != ".lock"
            }, path


def test_a_dry_sweep_spares_a_table_that_was_edited(start_afresh):
    start_afresh("sweep")
    acan(*WRITERS["sweep"], "--dry-run")
    Path("results.md").write_text(notes := Path("results.md").read_text() + "My notes.")
    assert "results.md" in refusal(*WRITERS["sweep"], "--dry-run")
    assert Path("results.md").read_text() == notes


def test_the_demo_spares_a_dataset_of_the_users_own(start_afresh, toy_data):
    shutil.copytree(toy_data, start_afresh("demo") / "data")
    assert "a dataset of your own" in refusal(*WRITERS["demo"])
    assert os.listdir() == ["data"]  # noqa: PTH208


def test_a_run_clears_up_its_own_files_alone(toy_data, tmp_path):
    flags = "--set", "selection=information", "--checkpoint-every", 1
    refusal("train", *training_flags(toy_data, tmp_path, *flags, "--set", "optimizer.learning_rate=1e30"))
    shutil.rmtree(tmp_path / "checkpoints", ignore_errors=True)
    mine = [tmp_path / name for name in ("features/mine.npy", "snapshots/cat.jpg", "checkpoints/step-0-keep.pt")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    train(toy_data, tmp_path, *flags)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert list(tmp_path.glob("snapshots/*")) == [mine[1]]


@pytest.mark.parametrize("moves", [0, 1, 5, 10])
def test_a_build_that_dies_while_it_moves_in_is_finished_by_the_next(
    toy_videos, toy_data, tmp_path, monkeypatch, moves
):
    out, done, move = shutil.copytree(toy_data, tmp_path / "data"), [], shutil.move
    with pytest.raises(ZeroDivisionError), monkeypatch.context() as dying, destination.workspace(out) as work:
        dying.setattr(shutil, "move", lambda *paths: done.append(1 / (moves - len(done)) and move(*paths)))
        destination.install(shutil.copytree(toy_data, work / "staged"), out)
    assert (out / "manifest.json").exists() == (moves == 0)
    with destination.workspace(out):
        assert contents(out) == contents(toy_data)


@needs_mounts
def test_a_mount_point_takes_a_dataset(toy_videos, toy_data, tmp_path):
    script = f"cd {tmp_path} && mkdir lost+found && {BIN}/acan build custom {toy_videos} --out . && cat manifest.json"
    assert open_dataset(toy_data).manifest.card_sha256 in with_small_disk(tmp_path, "20m", "sh", "-c", script).stdout


@needs_mounts
@pytest.mark.parametrize("command", ["custom", "low-light", "train"])
def test_a_full_disk_says_that_it_is_one(toy_videos, toy_data, tmp_path, command):
    (disk := tmp_path / "disk").mkdir()
    shutil.copytree(toy_videos / "day", tmp_path / "videos/day")
    build = ["build", command, tmp_path / "videos", "--allow-missing", "--out", disk / "data"]
    arguments = ["train", *training_flags(toy_data, disk / "run")] if command == "train" else build
    done = with_small_disk(disk, "64k", BIN / "acan", *arguments)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "The disk is full" in done.stderr


def test_predict_keeps_its_csv_when_its_reader_leaves_and_a_name_is_not_utf8(toy_run, toy_videos, tmp_path):
    videos = shutil.copytree(toy_videos / "night/test/rise", tmp_path / "videos")
    min(videos.iterdir()).rename(videos / os.fsdecode(b"caf\xe9.mp4"))
    (videos / "clip.unusual").write_text("")
    command = [BIN / "acan", "predict", toy_run, "videos", "--csv", "out.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert "clip.unusual" in process.stderr.read()
    assert process.returncode == 0
    paths = [line.partition(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert paths == ["path", r"videos/caf\xe9.mp4", "videos/night_test_rise_1.mp4"]


@needs_mounts
def test_a_disk_that_fills_while_the_weights_are_saved_says_so(toy_data, tmp_path):
    flags = "--recipe", "default", "--encoder", "timm/test_resnet", "--weights", "none", "--log-with", "none"
    done = with_small_disk(tmp_path, "256k", BIN / "acan", "train", *training_flags(toy_data, tmp_path / "run", *flags))
    assert ("The disk is full" in done.stderr, "model.safetensors" in done.stderr) == (True, True)


def test_the_weights_are_as_readable_as_the_rest(toy_run):
    assert len({path.stat().st_mode for path in (toy_run / "model").iterdir()}) == 1
