"""Folders and lists as recorders, annotation tools and the field's datasets write them."""

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.commands import acan, refusal
from support.videos import decode_all, pictures

from acan_data import AcanError, open_dataset
from acan_data.spans import Span
from acan_data.video.stills import in_sequence

TWO = [("a.mp4", "train", "jump"), ("b.mp4", "train", "walk")]
SEGMENTS = [("a.mp4", "train", "jump", Span(0.5, 2)), ("a.mp4", "train", "walk", Span(3, 4.25))]


@pytest.mark.parametrize(
    "tree",
    [
        "d/2026-03-01/a.mp4 d/2026-03-02/b.mp4",
        "d/2026-03-01/14/gate/a.mp4 d/2026-03-01/15/yard/b.mp4",
        "d/gate/2026/03/01/a.mp4 d/yard/2026/3/2/b.mp4",
        "d/20260301/a.mp4 d/2026030214/b.mp4",
        "d/2026Y03M01D14H/a.mp4 d/01.03.2026/b.mp4",
        "d/train/2026_03_01/a.mp4 d/train/b.mp4",
        "d/a.mp4 d/b.mp4 d/#recycle/c.mp4 d/@Recycle/x/c.mp4 d/@Recently-Snapshot/c.mp4",
    ],
)
def test_a_recorders_tree_is_unlabelled_footage(lay_out, tree):
    assert lay_out(tree, "d") == [("a.mp4", "train", None), ("b.mp4", "train", None)]


def test_numbers_stay_classes_and_a_date_among_classes_is_refused(lay_out):
    assert [label for *_, label in lay_out("d/01/a.mp4 d/2012/b.mp4", "d")] == ["01", "2012"]
    with pytest.raises(AcanError, match="looks like a date"):
        lay_out("d/2026-03-01/c.mp4", "d")


@pytest.mark.parametrize(
    ("name", "split"),
    [("test", "test"), ("Val_videos", "validation"), ("test_run_monday", "train"), ("latest", "train")],
)
def test_a_lone_folder_is_the_split_that_its_name_says(lay_out, name, split):
    assert lay_out(f"{name}/a.mp4", name) == [("a.mp4", split, None)]


@given(
    st.sampled_from(["{:05}-capture.jpg", "img_{}.PNG", "cam2_{:03}_640x480.jpeg"]),
    st.sets(st.integers(0, 2000), min_size=2),
)
def test_frames_are_ordered_by_the_one_number_that_differs(pattern, numbers):
    names = [*map(pattern.format, numbers), "snapshot.jpg", "00001-analyse.jpg", "00002-analyse.jpg"]
    assert list(in_sequence(names).items()) == [(pattern.format(number), number) for number in sorted(numbers)]
    assert not in_sequence(["v1_1.jpg", "v1_2.jpg", "v2_1.jpg"])


EXPORTS = {
    "ELAN": (
        '"Begin Time - ss.msec","End Time - ss.msec","Duration - ss.msec","action","File"\n'
        '0.5,2,1.5,"jump","a.mp4"\n3,4.25,1.25,"walk","a.mp4"\n',
        ["start=Begin Time - ss.msec", "stop=End Time - ss.msec"],
    ),
    "milliseconds": (
        "File\tBegin Time - msec\tEnd Time - msec\taction\na.mp4\t500\t2000\tjump\na.mp4\t3000\t4250\twalk\n",
        ["start=Begin Time - msec", "stop=End Time - msec"],
    ),
    "VIA": (
        "# Exported using VGG Image Annotator\n"
        "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
        '"1_x","[""a.mp4""]",0.5,2,"{""TEMPORAL-SEGMENTS"":""jump""}"\n'
        '"1_y","[""a.mp4""]",3,4.25,"{""TEMPORAL-SEGMENTS"":""walk""}"\n',
        ["path=file_list", "start=temporal_segment_start", "stop=temporal_segment_end", "label=metadata"],
    ),
    "BORIS": (
        "Observation id,Media file name,Behavior,Start (s),Stop (s)\n"
        "o,T:/lab/a.mp4,jump,0.500,2.000\no,T:/lab/a.mp4,walk,3.000,4.250\n",
        ["path=Media file name", "label=Behavior"],
    ),
    "German": ("file;label;Anfang;Schluss\na.mp4;jump;0,5;2\na.mp4;walk;3;4,25\n", ["start=Anfang", "stop=Schluss"]),
    "pairs": (
        'file,label,segment\na.mp4,jump,"[0.5, 2]"\na.mp4,walk,"[3, 4.25]"\n',
        ["start=segment", "stop=segment"],
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_is_refused_with_the_flag_that_reads_it(lay_out, tool):
    text, columns = EXPORTS[tool]
    with pytest.raises(AcanError, match=f"--column {columns[0].partition('=')[0]}="):
        lay_out("a.mp4", "list.csv", lists={"list.csv": text})
    assert lay_out("a.mp4", "list.csv", columns=columns) == SEGMENTS


def test_columns_that_describe_a_whole_clip_are_no_times(lay_out):
    text = "path,label,duration,fps,recorded,width,height\na.mp4,jump,3.2,29.97,2026-03-01,48,64\nb.mp4,walk,,,,,\n"
    assert lay_out("a.mp4 b.mp4", "list.csv", lists={"list.csv": text}) == TWO
    lists = {"timed.csv": "path,label,time\na.mp4,jump,14:03\nb.mp4,walk,14:05\n"}
    with pytest.raises(AcanError, match="--column start= "):
        lay_out("", "timed.csv", lists=lists)
    assert lay_out("", "timed.csv", columns=["start=", "stop="]) == TWO


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ('path,label\na.mp4,"{""choices"": [""jump""]}"\n', [], "is JSON or the like.*--column label=label"),
        ("path,label\na.mp4,\"['jump', 'walk']\"\n", ["label=label"], "is not one value"),
        ("path,label\na.mp4,jump\n", ["label=Behaviour"], "no list has the heading 'Behaviour'"),
        ("path,label\na.mp4,jump\n", ["begin=x"], "Unknown column 'begin'"),
        ("Observation id,file,start,stop\no,a.mp4,0,1\no,b.mp4,61,62\n", [], "times run on across them"),
        ("a.mp4,jump,10,45\nb.mp4,walk,3,9\n", [], "may be a label, or several columns"),
        ("a.mp4 1.5 3.0 jump\n", [], "may be a label, or several columns"),
    ],
)
def test_what_was_not_understood_is_refused_by_name(lay_out, text, columns, cause):
    with pytest.raises(AcanError, match=cause):
        lay_out("a.mp4 b.mp4", "list.csv", lists={"list.csv": text}, columns=columns)


def test_moments_in_time(lay_out):
    lists = {"trainingSet.csv": "jump/a.mp4,jump,3,0\n", "validationSet.csv": "play+music/b.mp4,play+music,4,1\n"}
    files = "training/jump/a.mp4 validation/play+music/b.mp4"
    assert lay_out(files, *lists, lists=lists) == [TWO[0], ("b.mp4", "validation", "play+music")]
    assert lay_out(files, "validationSet.csv") == [("b.mp4", "validation", "play+music")]


def test_hmdb51s_split_files(lay_out):
    lists = {"s/jump_test_split1.txt": "a.avi 1 \nb.avi 2 \nc.avi 0 \n", "s/walk_test_split1.txt": "d.avi 1 \n"}
    found = lay_out("v/jump/a.avi v/jump/b.avi v/jump/c.avi v/walk/d.avi", *lists, roots=["v"], lists=lists)
    assert found == [("a.avi", "train", "jump"), ("b.avi", "test", "jump"), ("d.avi", "train", "walk")]


@pytest.mark.parametrize(
    "names", ["id,key,instances,category\n0,jump,\"['hop', 'leap']\",move\n1,walk,['go'],move\n", "name\njump\nwalk\n"]
)
def test_a_class_tables_header_is_no_class_and_repeated_rows_count_once(lay_out, names):
    lists = {"list.csv": "video_id,verb_class\na,0\nb,1\nb,1\n", "names.csv": names}
    assert lay_out("a.mp4 b.mp4", "list.csv", classes="names.csv", lists=lists) == TWO


def test_a_videofolders_json_lines_give_the_labels(lay_out):
    rows = '{"file_name": "v/a.mp4", "label": "jump", "tags": [1]}\n\n{"label": "walk", "file_name": "v/b.mp4"}'
    assert lay_out("d/v/a.mp4 d/v/b.mp4", "d", lists={"d/metadata.jsonl": rows}) == TWO
    with pytest.raises(AcanError, match="line 4 is not one JSON object"):
        lay_out("", "d", lists={"d/metadata.jsonl": rows + "\n[1]"})


def test_a_videofolders_parquet_gives_the_labels(lay_out, tmp_path):
    (tmp_path / "d").mkdir()
    table = pyarrow.table({"file_name": ["a.mp4", "b.mp4"], "label": ["jump", "walk"]})
    pyarrow.parquet.write_table(table, tmp_path / "d/metadata.parquet")
    assert lay_out("d/a.mp4 d/b.mp4", "d") == TWO


@pytest.mark.parametrize("theirs", ["/home/lab/videos/", "D:\\lab\\", "file:///mnt/"])
def test_paths_of_another_machine_are_found_below_the_root(lay_out, theirs):
    lists = {"list.csv": f"path,label\n{theirs}jump/1.mp4,jump\n{theirs}walk/1.mp4,walk\n"}
    found = lay_out("v/jump/1.mp4 v/walk/1.mp4", "list.csv", roots=["v"], lists=lists)
    assert found == [("1.mp4", "train", "jump"), ("1.mp4", "train", "walk")]


def test_a_folder_of_frames_is_cut_by_frame_numbers_or_by_a_given_rate(tmp_path):
    frames = pictures(60, 16, 16)
    (tmp_path / "P01_01").mkdir()
    for number, frame in enumerate(frames, start=1):
        Image.fromarray(frame).save(tmp_path / f"P01_01/frame_{number:010}.png")
    build = "build", "custom", f"--domain=day={tmp_path}/list.csv", "--out", tmp_path / "data"

    def check(*flags, first):
        acan(*build, *flags)
        split = open_dataset(tmp_path / "data").split("day", "train")
        assert abs(decode_all(split.read(0)).astype(int) - frames[first : first + 15]).mean((1, 2, 3)).max() < 4
        assert split.entries[0].seconds == pytest.approx(0.25, abs=0.01)

    (tmp_path / "list.csv").write_text("video_id,start,stop,start_frame,stop_frame,label\nP01_01,0.5,0.75,30,45,x\n")
    check(first=29)
    (tmp_path / "list.csv").write_text("video_id,start,stop,label\nP01_01,0.5,0.75,x\n")
    assert "--fps" in refusal(*build)
    check("--fps", 60, first=30)
