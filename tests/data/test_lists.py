"""Folders and lists as people and the field's tools leave them."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.commands import acan, refusal
from support.reference import SHARED, needs_shared
from support.videos import decode_all, pictures, write_video

from acan_data import AcanError, open_dataset
from acan_data.sources.columns import Headings
from acan_data.sources.custom import custom_collection
from acan_data.sources.text_lists import parse_line
from acan_data.sources.times import seconds
from acan_data.spans import Span

TWO = [("a.mp4", "train", "jump"), ("b.mp4", "train", "walk")]
NUMBERED = [("a.mp4", "train", "0"), ("b.mp4", "train", "1")]


@pytest.mark.parametrize(
    ("files", "meant"),
    [
        ("d/jump/a.mp4 d/walk/b.mp4", TWO),
        ("d/a.mp4 d/a_1.jpg d/a_2.jpg", [("a.mp4", "train", None)]),
        ("d/Train/jump/a.mp4 d/val/walk/b.mp4", [TWO[0], ("b.mp4", "validation", "walk")]),
        ("d/train/a.mp4 d/test/walk/b.mp4", [("a.mp4", "train", None), ("b.mp4", "test", "walk")]),
        ("d/jump/v/img_1.jpg d/jump/v/img_2.jpg d/jump/v/flow_x_1.jpg", [("v", "train", "jump")]),
    ],
)
def test_a_folder_needs_neither_splits_nor_classes(lay_out, tmp_path, files, meant):
    assert lay_out(files, "d") == meant
    assert sorted((r.name, r.split, r.class_name) for r in custom_collection(tmp_path).records) == meant


@pytest.mark.parametrize(
    ("files", "cause"), [("d/train/a.mp4 d/tset/b.mp4", "'tset' beside it is not a split"), ("d/a/b/c.mp4", "laid out")]
)
def test_a_folder_that_may_mean_two_things_is_refused(lay_out, files, cause):
    with pytest.raises(AcanError, match=cause):
        lay_out(files, "d")


@pytest.mark.parametrize(
    ("name", "text", "meant"),
    [
        ("list.txt", "v/a.mp4 0\nv/b.mp4 1\n", NUMBERED),
        ("list.txt", "\ufeffv\\a.mp4\t0 \r\n\r\nv\\b.mp4\t1", NUMBERED),
        ("list.txt", "a.mp4 jump\nb.mp4 walk\n", TWO),
        ("list.txt", "0\t0\ta.mp4\n1\t1\tb.mp4\n", NUMBERED),
        ("list.txt", "/their/features/a 120 0\n/their/features/b 95 1\n", NUMBERED),
        ("train.csv", "v/a.mp4 0\nv/b.mp4 1\n", NUMBERED),
        ("all.csv", "v/a.mp4,0\nv/b.mp4,1\n", NUMBERED),
        ("list.csv", "File Name;Class\nv/a.mp4;jump\nv/b.mp4;walk\n", TWO),
        ("list.csv", "video_id,class_id,class_name,subset\na,0,jump,training\nb,1,walk,training\n", TWO),
        ("list.csv", "path,domain,label\nv/a.mp4,Day,jump\nv/b.mp4,day,walk\nc.mp4,night,\n", TWO),
    ],
)
def test_a_list_builds_as_it_is(lay_out, name, text, meant):
    assert lay_out("v/a.mp4 v/b.mp4", name, lists={name: text}) == meant


@pytest.mark.parametrize("names", ["jump\nwalk\n", "0 jump\r\n1 walk", "id,name\n1,walk\n0,jump\n", "walk 1\njump 0\n"])
def test_numbers_get_their_names_from_a_file(lay_out, names):
    lists = {"list.txt": "a.mp4 0\nb.mp4 1\n", "names.txt": names}
    assert lay_out("a.mp4 b.mp4", "list.txt", classes="names.txt", lists=lists) == TWO


@pytest.mark.parametrize("class_file", [{"lists/classInd.txt": "1 Jump\r\n2 Walk\r\n"}, {}])
def test_ucf101s_lists_find_their_videos_splits_and_classes(lay_out, class_file):
    lists = {"lists/trainlist01.txt": "Jump/a.avi 1\r\nWalk/b.avi 2\r\n", "lists/testlist01.txt": "Walk/c.avi\r\n"}
    found = lay_out("UCF-101/Jump/a.avi UCF-101/Walk/b.avi UCF-101/Walk/c.avi", *lists, lists=lists | class_file)
    assert found == [("a.avi", "train", "Jump"), ("b.avi", "train", "Walk"), ("c.avi", "test", "Walk")]


@needs_shared
def test_the_official_ucf101_lists_are_read_whole():
    lists = [("ucf", SHARED / "lists/ucfTrainTestlist" / f"{split}list01.txt") for split in ("train", "test")]
    collection = custom_collection(None, lists)
    assert [record.split for record in collection.records] == ["train"] * 9537 + ["test"] * 3783
    assert all(record.class_name == record.path.parent.name for record in collection.records)


def test_numbers_stay_where_two_lists_folders_disagree(tmp_path):
    (tmp_path / "ucf.txt").write_text("Biking/a.avi 0\nPunch/b.avi 1\n")
    (tmp_path / "hmdb.txt").write_text("ride_bike/c.avi 0\npunch/d.avi 1\n")
    assert custom_collection(None, [(path.stem, path) for path in tmp_path.iterdir()]).classes == ["0", "1"]


def test_a_videofolders_table_gives_the_labels(lay_out, tmp_path):
    lists = {
        "d/train/metadata.csv": "file_name,label,text\nv/a.mp4,jump,x\n",
        "d/test/metadata.csv": "file_name,label\nb.mp4,walk",
    }
    meant = [TWO[0], ("b.mp4", "test", "walk"), ("c.mp4", "train", None)]
    assert lay_out("d/train/v/a.mp4 d/train/v/c.mp4 d/test/b.mp4", "d", lists=lists) == meant
    assert custom_collection(tmp_path).classes == ["jump", "walk"]


def test_a_table_of_captions_leaves_the_class_folders_their_say(lay_out):
    assert lay_out("d/jump/a.mp4 d/walk/b.mp4", "d", lists={"d/metadata.csv": "file_name,text\njump/a.mp4,Up\n"}) == TWO


def test_kinetics_times_are_used_only_where_the_download_is_not_cut_to_them(lay_out, tmp_path):
    write_video(tmp_path / "k/whole.mp4", pictures(150, 16, 16))
    write_video(tmp_path / "k/short.mp4", pictures(30, 16, 16))
    rows = "label,youtube_id,time_start,time_end,split\njump,-x_,17,27,train\nrun,whole,2,3,val\nrun,short,2,3,val\n"
    assert lay_out("k/jump/-x__000017_000027.mp4", "k.csv", lists={"k.csv": rows}) == [
        ("-x__000017_000027.mp4", "train", "jump"),
        ("short.mp4", "validation", "run"),
        ("whole.mp4", "validation", "run", Span(2, 3)),
    ]


def test_epic_kitchens_segments(lay_out):
    rows = (
        "narration_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,stop_frame,verb,verb_class,all_nouns\n"
        "P01_01_0,P01_01,00:00:01.089,00:00:00.14,00:00:03.37,8,202,open,3,\"['door', 'tap']\"\n"
        "P01_01_1,P01_01,00:00:02.629,00:01:04.37,00:01:06.17,262,370,turn-on,6,['light']\n"
    )
    assert lay_out("videos/P01/videos/P01_01.MP4", "lists/e.csv", roots=["videos"], lists={"lists/e.csv": rows}) == [
        ("P01_01.MP4", "train", "3", Span(0.14, 3.37)),
        ("P01_01.MP4", "train", "6", Span(64.37, 66.17)),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.mp4 1 4 7\n", "line 1: a video takes one label"),
        ("a.mp4 1\nb.mp4 2 3\n", "line 2: a video takes one label"),
        ("c.mp4 1\n", "may be in .* Say which with --root"),
        ("path,class,category\na.mp4,x,y\n", "as class and category"),
        ("path,split\na.mp4,test\nb.mp4,\n", "line 3: the split is empty"),
        ("path,start\na.mp4,3\n", "need the columns start and stop"),
        ("path,start_ms,end_ms\na.mp4,3,9\n", "need the columns start and stop"),
        ("path,start,stop\na.mp4,3,2\n", "not after its start"),
        ("path,start,stop\na.mp4,0,00:00:03:12\n", "is not a time"),
        ("path,start,stop\na.mp4,,2\n", "the start is empty"),
        ("path;start;stop\na.mp4;1,200;1,260\n", "may be 1.200 or 1200"),
        ("path;start_frame;stop_frame\na.mp4;1,000;2,000\n", "not a frame's number"),
        ("path,start,stop\na.mp4,-1,2\n", "is not a time"),
        ("path,start,stop,label\na.mp4,0,2,x\na.mp4,0.0,0:02,y\n", "List it once"),
        ("path,split,start,stop\na.mp4,train,0,2\na.mp4,test,5,7\n", "in one split"),
        ("path,split,start,stop\na.mp4,train,0,2\ncopy.mp4,test,,\n", "in one split"),
    ],
)
def test_a_list_that_may_mean_two_things_names_the_cause(lay_out, text, cause):
    with pytest.raises(AcanError, match=cause):
        lay_out("a.mp4 b.mp4 x/c.mp4 y/c.mp4", "list.txt", lists={"list.txt": text, "copy.mp4": "a.mp4"})


@given(st.integers(0, 24 * 360_000))
def test_a_time_is_the_same_however_it_is_written(hundredths):
    minutes, rest = divmod(hundredths, 6000)
    written = [
        f"{hundredths / 100}",
        f"{minutes}:{rest / 100:05.2f}",
        f"{minutes // 60:02}:{minutes % 60:02}:{rest / 100:05.2f}",
    ]
    assert {seconds(text.replace(".", mark), "") for text in written for mark in ".,"} == {hundredths / 100}


@given(st.text("ab 1/(),;.é", min_size=1), st.integers(0, 999), st.sampled_from([" ", "\t", ",", "  "]))
def test_any_name_survives_a_line(stem, label, gap):
    assert parse_line(f"{stem}.avi{gap}{label}") == (f"{stem}.avi", [str(label)])


def test_folders_of_frames_build_in_the_order_of_their_numbers(tmp_path):
    frames = pictures(12)
    (folder := tmp_path / "rawframes/jump/v 1").mkdir(parents=True)
    for number, frame in enumerate(frames, start=1):
        Image.fromarray(frame).save(folder / f"img_{number}.jpg", quality=98)
    (tmp_path / "list.txt").write_text('"jump/v 1" 12 0\n')
    build = "build", "custom", "--domain", f"day={tmp_path / 'list.txt'}", "--out", tmp_path / "data"
    acan(*build)
    stored = decode_all(open_dataset(tmp_path / "data").split("day", "train").read(0))
    assert np.abs(stored.astype(int) - frames).mean((1, 2, 3)).max() < 3
    (folder / "img_7.jpg").write_bytes((folder / "img_7.jpg").read_bytes()[:900])
    assert "is damaged" in refusal(*build)


def test_domains_named_on_the_command_line_give_the_same_dataset(toy_videos, toy_data, tmp_path):
    shutil.copytree(toy_videos / "night/test", tmp_path / "test")
    domains = f"day={toy_videos / 'day'}", f"night={toy_videos / 'night/train'}", f"night={tmp_path / 'test'}"
    acan("build", "custom", *(f"--domain={domain}" for domain in domains), "--out", tmp_path / "data")
    assert open_dataset(tmp_path / "data").manifest == open_dataset(toy_data).manifest
    assert "NAME=PATH" in refusal("build", "custom", "--domain", toy_videos, "--out", tmp_path / "other")
    assert "--domain NAME=PATH" in refusal("build", "custom", toy_videos / "day", "--out", tmp_path / "other")


def frame_folders(root, *names, numbers=range(1, 7)):
    for seed, name in enumerate(names):
        (root / name).mkdir(parents=True)
        for number, picture in zip(numbers, pictures(len(numbers), seed=seed), strict=True):
            Image.fromarray(picture).save(root / name / f"frame_{number:05d}.png")


def test_a_further_column_without_a_header_is_not_taken_for_part_of_the_label(tmp_path):
    (table := tmp_path / "list.csv").write_text('a.mp4,"jump, high"\nb.mp4,walk,blurred\n')
    with pytest.raises(AcanError, match=r"line 2: 'walk,blurred' may be a label, or several columns"):
        custom_collection(None, [("day", table)])


@pytest.mark.parametrize(
    ("names", "labels"), [(["70011", "70012"], "01"), (["a", "b"], ["walk", "sit down"]), (["a", "b"], "01")]
)
@pytest.mark.parametrize("gap", ",;\t")
def test_a_csv_without_a_header_keeps_its_first_row(tmp_path, names, labels, gap):
    frame_folders(tmp_path / "videos", *names)
    (table := tmp_path / "list.csv").write_text("\n".join(map(gap.join, zip(names, labels, strict=True))))
    given = None, [("day", table)], [tmp_path / "videos"]
    records = custom_collection(*given).records
    assert [record.name for record in records] == names
    assert len({record.class_name for record in records}) == 2
    with pytest.raises(AcanError, match="is its first video"):
        custom_collection(*given, headings=Headings.parse([f"path={names[0]}"]))


@pytest.mark.parametrize("labels", [("0", "1"), ("open", "put down")])
def test_a_range_of_frames_holds_its_first_and_last_by_their_files_numbers(tmp_path, labels):
    frame_folders(tmp_path, "K01", numbers=range(5, 25))
    (listing := tmp_path / "list.txt").write_text(f"K01 5 9 {labels[0]}\nK01 12 24 {labels[1]}\n")
    records = custom_collection(None, [("day", listing)]).records
    assert [(*record.span, record.class_name) for record in records] == [
        (0, 5, True, labels[0]),
        (7, 20, True, labels[1]),
    ]
    listing.write_text(f"K01 12 25 {labels[0]}")
    with pytest.raises(AcanError, match="line 1: 12 to 25 is not a range of frames"):
        custom_collection(None, [("day", listing)])


@needs_shared
def test_the_reference_lists_build(tmp_path):
    lists, out = SHARED / "inputs/lists", ("--out", tmp_path / "data")
    domains = "--domain", f"a={lists}/headerless/source_train.csv", "--domain", f"b={lists}/frame-ranges/list.txt"
    acan("build", "custom", *domains, "--root", lists / "headerless/videos", "--root", lists / "frame-ranges", *out)
    data = open_dataset(tmp_path / "data")
    assert sorted(data.split("a", "train").labels) == [0, 0, 1, 1]
    assert sorted((entry.frames, entry.label) for entry in data.split("b", "train").entries) == [
        (11, 0),
        (11, 1),
        (13, 0),
    ]


def test_a_file_of_classes_names_numbered_folders(tmp_path):
    frame_folders(tmp_path / "day", "0/a", "1/b")
    (classes := tmp_path / "names.txt").write_text("sit\nwalk\n")
    assert custom_collection(None, [("day", tmp_path / "day")], classes=classes).classes == ["sit", "walk"]
