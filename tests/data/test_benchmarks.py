"""The benchmarks at full size, from tiny stand-in videos under the official names."""

import json
import re
import shutil
import zipfile
from pathlib import PurePosixPath

import pytest
import rars
from support.commands import acan, refusal, train
from support.reference import SHARED, needs_shared
from support.videos import pictures, write_video

from acan_data import open_dataset

pytestmark = needs_shared
LISTS = SHARED / "lists"
ARID_CLASSES = ["drink", "jump", "pick", "pour", "push", "run", "sit", "stand", "turn", "walk", "wave"]


def published(name):
    return [(int(label), path) for _, label, path in map(str.split, (LISTS / name).read_text().splitlines())]


def official_hmdb(tag):
    lines = {name: (LISTS / f"testTrainMulti_7030_splits/{name}_test_split1.txt").read_text() for name in ARID_CLASSES}
    return [
        (label, f"{name}/{line.split()[0]}")
        for label, name in enumerate(ARID_CLASSES)
        for line in lines[name].splitlines()
        if line.split()[1] == tag
    ]


def truth(benchmark):
    if benchmark == "ucf-hmdb-full":
        files = {"ucf": "published/ucf101_hmdb51_{}_da.txt", "hmdb": "published/hmdb51_ucf101_{}_da.txt"}
        return {
            (d, s): published(f.format(s.replace("test", "val"))) for d, f in files.items() for s in ("train", "test")
        }
    if benchmark == "daily-da":
        files = {"hmdb": "published/hmdb51_msda_{}.txt", "arid": "published/arid_msda_{}.txt"}
        return {(d, s): published(f.format(s)) for d, f in files.items() for s in ("train", "test")}
    arid = {("arid", s): published(f"arid_v1/ARID_split1_{s}.txt") for s in ("train", "test")}
    return {("hmdb", "train"): official_hmdb("1"), ("hmdb", "test"): official_hmdb("2"), **arid}


def paths(benchmark, domain):
    return [path for (name, _), clips in truth(benchmark).items() if name == domain for _, path in clips]


def assert_is_published(data, benchmark, counts):
    dataset = open_dataset(data)
    assert dataset.manifest.partial == []
    assert [len(dataset.split(*key)) for key in truth(benchmark)] == counts
    for key, clips in truth(benchmark).items():
        built = sorted((entry.label, entry.name) for entry in dataset.split(*key).entries)
        assert built == sorted((label, PurePosixPath(path).name) for label, path in clips)
    card = (data / "README.md").read_text()
    assert f"| hmdb | train | {len(dataset.split('hmdb', 'train'))} |" in card
    assert "Kuehne" in card
    snippet = re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    exec(snippet.replace("path/to/this/dataset", str(data)))


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("standin") / "clip.avi", pictures(2, 32, 32), "mpeg4")


def lay_out(folder, names, video):
    """Links to one file, which a build then checks only once."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(video)
    return folder


def test_ucf_hmdb_full_from_archives_with_the_lists_beside_them(standin, tmp_path):
    video, downloads = standin.read_bytes(), tmp_path / "downloads"
    downloads.mkdir()
    with zipfile.ZipFile(downloads / "UCF101_videos.zip", "w") as archive:
        for path in [*paths("ucf-hmdb-full", "ucf"), "v_YoYo_g01_c01.avi"]:
            archive.writestr(f"UCF101/{PurePosixPath(path).name}", video)
    shutil.make_archive(downloads / "UCF101TrainTestSplits-RecognitionTask", "zip", LISTS, "ucfTrainTestlist")
    classes, outer, lists = {}, rars.RarBuilder("rar29", store=True), rars.RarBuilder("rar29")
    for path in paths("ucf-hmdb-full", "hmdb"):
        classes.setdefault(path.split("/")[0], rars.RarBuilder("rar29", store=True)).add_bytes(video, path)
    for name, inner in classes.items():
        outer.add_bytes(inner.to_bytes(), f"{name}.rar")
    for path in LISTS.glob("testTrainMulti_7030_splits/*1.txt"):
        lists.add_bytes(path.read_bytes(), str(path.relative_to(LISTS)))
    outer.write(str(downloads / "hmdb51_org.rar"))
    lists.write(str(downloads / "test_train_splits.rar"))
    acan("build", "ucf-hmdb-full", "--ucf101", downloads, "--hmdb51", downloads, "--out", tmp_path / "data")
    assert_is_published(tmp_path / "data", "ucf-hmdb-full", [1438, 571, 840, 360])


def test_hmdb_arid_from_renamed_files_with_arids_lists_downloaded(standin, mirror, tmp_path):
    mirror.files = {path.name: path.read_bytes() for path in LISTS.glob("arid_v1/*")}
    hmdb = lay_out(tmp_path / "hmdb", [re.sub("[()&]", "", path) for path in paths("hmdb-arid", "hmdb")], standin)
    arid = lay_out(tmp_path / "arid", [f"clips_v1.5/{path[:-3]}mp4" for path in paths("hmdb-arid", "arid")], standin)
    shutil.copytree(LISTS / "testTrainMulti_7030_splits", hmdb / "splits")
    acan("build", "hmdb-arid", "--hmdb51", hmdb, "--arid", arid, "--out", tmp_path / "data")
    assert_is_published(tmp_path / "data", "hmdb-arid", [770, 330, 2288, 823])


def daily_da(folder, standin, keep=slice(None), hmdb_video=None, lists=LISTS):
    hmdb = lay_out(folder / "hmdb", paths("daily-da", "hmdb")[keep], hmdb_video or standin)
    arid = lay_out(folder / "arid", paths("daily-da", "arid")[keep], standin)
    return "build", "daily-da", "--hmdb51", hmdb, "--arid", arid, "--lists", lists, "--out", folder / "data"


def test_daily_da_lists_all_that_is_missing_or_broken_and_does_not_redo_the_rest(standin, tmp_path):
    command = daily_da(tmp_path, standin)
    missing, broken = tmp_path / "hmdb" / paths("daily-da", "hmdb")[5], tmp_path / "arid" / paths("daily-da", "arid")[9]
    missing.unlink()
    broken.unlink()
    broken.write_bytes(standin.read_bytes()[:-300])
    message = refusal(*command)
    assert "2 of 4865" in message
    assert f"{missing} (hmdb/train) is missing" in message
    assert str(broken) in message
    (finished,) = tmp_path.glob(".data.building/clips/*.mp4")
    written = finished.stat().st_mtime_ns
    missing.symlink_to(standin)
    assert "1 of 4865" in refusal(*command)
    assert finished.stat().st_mtime_ns == written
    broken.write_bytes(standin.read_bytes())
    acan(*command)
    assert_is_published(tmp_path / "data", "daily-da", [560, 240, 2776, 1289])


def test_a_subset_of_the_stabilised_release_is_partial_everywhere(standin, tmp_path):
    tall = write_video(tmp_path / "tall.avi", pictures(2, 288, 32), "mpeg4")
    acan(*daily_da(tmp_path, standin, slice(None, None, 50), tall), "--allow-missing")
    data = tmp_path / "data"
    run = train(data, tmp_path / "run", "--source", "hmdb", "--target", "arid", "--max-steps", 1)
    for text in (
        json.dumps(open_dataset(data).manifest.partial),
        (data / "README.md").read_text(),
        (run / "metrics.json").read_text(),
        (run / "model/README.md").read_text(),
        acan("eval", run, "--data", data, "--domain", "hmdb"),
    ):
        assert "548 of the 560 clips of hmdb/train are missing" in text
        assert "stabilised release, or a resized copy" in text


def test_a_wrong_list_is_caught(standin, tmp_path):
    lists = shutil.copytree(LISTS, tmp_path / "lists", copy_function=shutil.copyfile)
    splits = lists / "testTrainMulti_7030_splits"
    shutil.copyfile(splits / "run_test_split2.txt", splits / "run_test_split1.txt")
    assert "not the official ones" in refusal(*daily_da(tmp_path, standin, slice(3), lists=lists))


@pytest.mark.parametrize(
    ("benchmark", "raws", "lists"),
    [
        (
            "ucf-hmdb-partial",
            ("ucf101", "hmdb51"),
            {"ucf": "ucf101_uh", "hmdb-partial": "hmdb51_uh", "hmdb": "hmdb51_hu", "ucf-partial": "ucf101_hu"},
        ),
        (
            "hmdb-arid-partial",
            ("hmdb51", "arid"),
            {"hmdb": "hmdb51_ha", "arid-partial": "arid_ha", "arid": "arid_ah", "hmdb-partial": "hmdb51_ah"},
        ),
    ],
)
def test_the_partial_benchmarks_are_the_authors_lists_in_both_directions(standin, tmp_path, benchmark, raws, lists):
    listed = {
        (domain, file.stem.split("_")[1]): published(file)
        for domain, name in lists.items()
        for file in LISTS.glob(f"published/partial/{name.replace('_', '_*_')}.txt")
    }
    flags = []
    for raw in raws:
        names = {path for (domain, _), clips in listed.items() if lists[domain].startswith(raw) for _, path in clips}
        flags += [f"--{raw}", lay_out(tmp_path / raw, names, standin)]
    acan("build", benchmark, *flags, "--lists", LISTS, "--out", tmp_path / "data")
    dataset = open_dataset(tmp_path / "data")
    assert {(domain, split) for domain, split, _ in dataset.manifest.splits()} == set(listed)
    for source, target in (list(lists)[:2], list(lists)[2:]):
        same_class = set()
        for key in [(source, "train"), (target, "train"), (target, "test")]:
            ours = {entry.name: entry.label for entry in dataset.split(*key).entries}
            assert sorted(ours) == sorted(PurePosixPath(path).name for _, path in listed[key])
            same_class |= {(label, ours[PurePosixPath(path).name]) for label, path in listed[key]}
        assert len(same_class) == len(dataset.manifest.classes)
    assert (tmp_path / "data/README.md").read_text().count("Kuehne") == 1
