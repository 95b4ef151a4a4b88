"""`--classes` chooses and renames classes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import acan

from acan_data import AcanError, open_dataset
from acan_data.sources.class_choice import choice_or_file
from acan_data.sources.custom import custom_collection

FILES = "one/walking/a.mp4 one/Run/b.mp4 one/swim/c.mp4 two/WalkingWithDog/d.mp4 two/run/e.mp4 two/walk/f.mp4 two/g.mp4"
KEPT = {"a.mp4": "walk", "b.mp4": "run", "d.mp4": "walk", "e.mp4": "run", "f.mp4": "walk", "g.mp4": None}


@pytest.fixture
def labels_with(tmp_path):
    """One domain is a folder, and the other a list."""
    for name in FILES.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    rows = (f"{name},{name.split('/')[1] * (name.count('/') > 1)}" for name in FILES.split() if name.startswith("two"))
    (tmp_path / "two.csv").write_text("\n".join(["path,label", *rows]))

    def read(classes):
        if isinstance(classes, bytes):
            (tmp_path / "choice.txt").write_bytes(classes)
            classes = tmp_path / "choice.txt"
        found = custom_collection(None, [("one", tmp_path / "one"), ("two", tmp_path / "two.csv")], classes=classes)
        return {record.name: record.class_name for record in found.records}

    return read


@pytest.mark.parametrize(
    "classes",
    [
        "walking=walk,WalkingWithDog=walk,run",
        " WALKING = walk , walkingwithdog=walk, run,",
        {"walking": "walk", "WalkingWithDog": "walk", "run": "run"},
        ["walking=walk", "WalkingWithDog=walk", "run"],
        b"walking = walk\nWalkingWithDog -> walk\nrun\n",
        b'\xef\xbb\xbfFrom;To\r\n"walking";walk\r\n\r\nWalkingWithDog;walk\r\nrun;\r\n',
        b"old name,new name\nwalking, walk\nWalkingWithDog,walk\nrun,run",
        b"walking\twalk\nWalkingWithDog\twalk\nrun\trun\n",
    ],
)
def test_classes_are_chosen_and_renamed_however_that_is_written(labels_with, classes):
    assert labels_with(classes) == KEPT


@pytest.mark.parametrize("classes", ["run,swim", b"run\nswim\n", ["run", "swim"]])
def test_names_alone_choose(labels_with, classes):
    assert labels_with(classes) == {"b.mp4": "run", "c.mp4": "swim", "e.mp4": "run", "g.mp4": None}


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("wlaking=walk,run", "'wlaking'. Choose from"),
        ("walking=walk,walking=run", "two names"),
        ("walking=,run", "give a class"),
        ("WalkingWithDog=walk,", "'one' has none"),
        (b"walking,walk,extra\nrun,run\n", "line 1"),
        (b"from,to\n", "names no class"),
        ("absent.txt", "no file"),
    ],
)
def test_a_doubtful_choice_is_refused(labels_with, classes, message):
    with pytest.raises(AcanError, match=message):
        labels_with(classes)


@given(st.dictionaries(*[st.from_regex(r"[a-zé][a-z_ ]{0,8}[a-z]", fullmatch=True)] * 2, min_size=1, max_size=5))
def test_typed_pairs_are_read_as_they_were_written(pairs):
    pairs = [tuple(" ".join(name.split()) for name in pair) for pair in pairs.items()]
    assert choice_or_file(",".join(map("=".join, pairs))) == pairs


def test_the_command_builds_only_the_chosen_classes(toy_videos, tmp_path):
    first, second, third, _ = sorted(folder.name for folder in (toy_videos / "day/test").iterdir())
    choice = f"{first}=both,{second}=both,{third}"
    acan(
        "build", "custom", "--domain", f"day={toy_videos / 'day/test'}", "--classes", choice, "--out", tmp_path / "data"
    )
    data = open_dataset(tmp_path / "data")
    assert (data.manifest.classes, sorted(data.split("day", "test").labels)) == (["both", third], [0, 0, 0, 0, 1, 1])
