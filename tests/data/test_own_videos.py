import csv
import json
import shutil
import unicodedata

import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.commands import acan, refusal, run_command
from support.videos import copy_tree, pictures, write_video

from acan_data import AcanError, open_dataset
from acan_data.sources.custom import custom_collection
from acan_data.sources.table import read_table

CLEAN = "path,domain,split,label\nclips/a.mp4,day,train,jump\nclips/b.mp4,night,test,jump\nclips/c.mp4,night,train,\n"
NOTED = CLEAN.replace("\n", ",ok\n").replace("ok", "note", 1)


def collection_of(folder, text, encoding="utf-8"):
    (folder / "videos.csv").write_bytes(text.encode(encoding))
    return custom_collection(folder / "videos.csv")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,domain,split,label", "Path,DOMAIN,Split,Label"),
        "My videos,,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("path,domain,split,label", "File name,domain,Subset,Class"),
        CLEAN.replace("train,jump", "Train,Jump"),
        CLEAN.replace("train,\n", "train"),
        NOTED.replace("ok", '"Two lines.\nIt is dark, wet, and late."', 1),
        *(CLEAN.replace("train,\n", f"train,{text}\n") for text in ("NA", "#N/A", "-1", "-1.0", "nan", "None", "NULL")),
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it_gives_the_same_records(tmp_path, saved):
    assert collection_of(tmp_path, saved) == collection_of(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("saved", "encoding", "cause"),
    [
        (CLEAN, "utf-16", "CSV UTF-8"),
        (CLEAN.replace("jump", "sauté"), "cp1252", "CSV UTF-8"),
        (CLEAN.replace("label", "kind"), "utf-8", "the column label. It has: path, domain, split, kind"),
        (CLEAN.replace("a.mp4", "a,1.mp4"), "utf-8", "line 2: more cells"),
        (CLEAN.replace("train,jump", 'train,"jump'), "utf-8", "quote left open"),
        (CLEAN.replace("jump", "jump\0", 1), "utf-8", "control character"),
        (NOTED.replace("ok", '"5 inch', 1), "utf-8", "line 2: a cell spans several lines"),
        (NOTED.replace("ok", '"5 inch', 1).replace("ok", 'about 6"', 1), "utf-8", "line 2: a cell spans"),
        (CLEAN.replace("jump", "#REF!", 1), "utf-8", "line 2: the label #REF! is a spreadsheet's error"),
        (CLEAN.replace("jump", "01", 1).replace("jump", "1"), "utf-8", "01 and 1 may be one class or two"),
        (CLEAN.replace("jump", "1") + "d.mp4,day,train,-1", "utf-8", "line 5: -1 may be a class"),
        (CLEAN.replace("day", ""), "utf-8", "line 2: the domain is empty"),
        (CLEAN.replace("c.mp4", "b.mp4"), "utf-8", "line 4: .*b.mp4 is the same video as in .*line 3"),
    ],
)
def test_an_ambiguous_csv_names_the_cause(tmp_path, saved, encoding, cause):
    with pytest.raises(AcanError, match=cause):
        collection_of(tmp_path, saved, encoding)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["1", "1.0", "2.00", "0", "-1"], ["1", "1", "2", "0", None]),
        (["1.1", "1.10", "007"], ["1.1", "1.10", "007"]),
        (["wave", "none", "N/A"], ["wave", "none", None]),
    ],
)
def test_labels_are_read_as_they_are_meant(tmp_path, typed, meant):
    text = "path,domain,split,label\n" + "".join(f"{n}.mp4,day,train,{label}\n" for n, label in enumerate(typed))
    assert [record.class_name for record in collection_of(tmp_path, text).records] == meant


@pytest.mark.parametrize(("on_disk", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_path_finds_its_file_however_its_accents_are_composed(tmp_path, on_disk, typed):
    video = write_video(tmp_path / unicodedata.normalize(on_disk, "été/café.mp4"), pictures(1))
    text = CLEAN.replace("clips/a", unicodedata.normalize(typed, "été/café"))
    assert collection_of(tmp_path, text).records[0].path.samefile(video)


cells = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(' ,;"'), min_size=1).map(str.strip)


@given(st.lists(st.tuples(cells.filter(bool), cells), max_size=5), st.sampled_from(",;\t"), st.booleans())
def test_any_cells_survive_a_csv(tmp_path_factory, rows, delimiter, quote_all):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter, quoting=int(quote_all)).writerows([("Path", "Label"), *rows])
    assert [tuple(row.values()) for _, row in read_table(path, ("path", "label")).rows] == rows


def test_odd_names_load_as_they_are_and_stay_text_in_the_card(tmp_path):
    classes = ["no", "1.0", "<img src=x> | [a](b)", "跳ぶ"]
    for seed, name in enumerate(classes):
        write_video(tmp_path / "videos/Nacht Süd/val" / name / "__a.b [1].MOV", pictures(3, seed=seed), "mpeg4")
    (tmp_path / "videos/Nacht Süd/val/no/._a.MOV").write_text("resource fork")
    acan("build", "custom", tmp_path / "videos", "--out", tmp_path / "data")
    rows = datasets.load_dataset(str(tmp_path / "data"), "Nacht Süd", split="validation")
    assert sorted(rows.features["cls"].int2str(row["cls"]) for row in rows) == sorted(classes)
    assert {(row["json"]["name"], row["json"]["reencoded"]) for row in rows} == {("__a.b [1].MOV", False)}
    body = (tmp_path / "data/README.md").read_text().partition("\n---\n")[2]
    assert "<img" not in body
    assert "[a]" not in body


@pytest.mark.parametrize("domain", ["day", "night"])
def test_the_same_video_in_train_and_test_is_an_error(toy_videos, tmp_path, domain):
    videos = copy_tree(toy_videos, tmp_path / "videos")
    shutil.copy(min(videos.glob("day/train/rise/*")), videos / domain / "test/rise/renamed.mp4")
    message = refusal("build", "custom", videos, "--out", tmp_path / "data")
    assert "renamed.mp4" in message
    assert "are the same video" in message


def test_one_video_under_two_labels_is_an_error_and_copies_count_once(toy_videos, toy_data, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos")
    original = min(videos.glob("night/test/rise/*"))
    copy = shutil.copy(original, videos / "night/test/fall/x.mp4")
    assert "with two labels" in refusal("build", "custom", videos, "--out", tmp_path / "data")
    copy.rename(original.with_name("x.mp4"))
    assert f"x.mp4 is a copy of {original}" in run_command("build", "custom", videos, "--out", tmp_path / "data")[2]
    assert open_dataset(tmp_path / "data").manifest == open_dataset(toy_data).manifest


def test_copies_that_an_earlier_build_kept_are_reported_and_scored_once(toy_videos, toy_run, tmp_path, monkeypatch):
    videos = copy_tree(toy_videos, tmp_path / "videos")
    shutil.copy(min(videos.glob("night/test/rise/*")), videos / "night/test/rise/x.mp4")
    monkeypatch.setattr("acan_data.building.build.positions_to_keep", lambda sightings: range(len(sightings)))
    acan("build", "custom", videos, "--out", tmp_path / "data")
    assert "x.mp4 is a copy" in acan("verify", tmp_path / "data")
    assert "on 8 test videos" in acan("eval", toy_run, "--data", tmp_path / "data", "--domain", "night")


def test_verify_notices_edited_colour_statistics(toy_data, tmp_path):
    path = shutil.copytree(toy_data, tmp_path / "data") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["domains"]["night"]["colour"]["std"][1] += 0.002
    path.write_text(json.dumps(manifest))
    assert "colour statistics of night" in refusal("verify", path.parent)


def test_a_rebuild_spares_an_edited_card(toy_videos, toy_data, tmp_path):
    with (shutil.copytree(toy_data, tmp_path / "data") / "README.md").open("a") as card:
        card.write("Filmed in our lab.")
    assert "was edited" in refusal("build", "custom", toy_videos, "--out", tmp_path / "data")


def test_verify_names_everything_that_is_damaged(toy_data, tmp_path):
    assert "intact: 48 clips" in acan("verify", toy_data)
    data = shutil.copytree(toy_data, tmp_path / "data")
    split = open_dataset(data).split("day", "train")
    with split.shard_of(2).open("r+b") as shard:
        shard.seek(split.entries[2].offset + 500)
        shard.write(b"damage")
    (data / "night/test/shard-00000.tar").rename(data / "night/test/old.tar")
    (data / "day/test/index.json").write_text("[]")
    (data / "manifest.json").write_text((data / "manifest.json").read_text().replace(" 16\n", " 17\n"))
    message = refusal("verify", data)
    for problem in (
        "day/train/shard-00000.tar has the wrong checksum",
        f"{split.entries[2].name} is damaged",
        "night/test/shard-00000.tar is missing",
        "night/test/old.tar is not in the manifest",
        "day/test/index.json has the wrong checksum",
        "night/train has other counts",
    ):
        assert problem in message


def test_inspect_prints_counts_and_shows_the_domains_side_by_side(toy_data, tmp_path):
    printed = acan("inspect", toy_data, "--sheet", tmp_path / "sheet.png")
    assert "│shrink│4│2│4│2│" in printed.replace(" ", "")
    assert f"{open_dataset(toy_data).domain('night').colour.mean[0]:.4f}" in printed
    with Image.open(tmp_path / "sheet.png") as sheet:
        day, night = (np.mean(sheet.crop((x, 30, x + 150, 140))) for x in (132, 624))
    assert min(day, night) > 80 > 2 * 255 * max(open_dataset(toy_data).domain("night").colour.mean)
