import struct
import zipfile
import zlib
from types import SimpleNamespace

import pytest
import rars

from acan_data import AcanError
from acan_data.benchmarks.archives import _extract
from acan_data.benchmarks.lists import Listed
from acan_data.benchmarks.raw import find_videos

CLIPS = [Listed("train", "golf", "Tips_(HD)_&_more.avi"), Listed("test", "walk", "b.avi")]


def rar(members, **options):
    builder = rars.RarBuilder(format="rar29", **options)
    for name, content in members.items():
        builder.add_bytes(content, name)
    return builder.to_bytes()


def found(root, scratch):
    return {clip.folder: path.read_bytes() for clip, path in find_videos(root, CLIPS, scratch).items()}


@pytest.mark.parametrize("solid", [False, True])
def test_rars_in_a_rar_unpack_only_the_classes_needed(tmp_path, solid):
    inner = {
        f"{clip.folder}.rar": rar({f"{clip.folder}/{clip.name}": clip.split.encode()}, solid=solid) for clip in CLIPS
    }
    (tmp_path / "hmdb51_org.rar").write_bytes(rar({**inner, "smile.rar": b"would not open"}, solid=solid))
    assert found(tmp_path / "hmdb51_org.rar", tmp_path / "scratch") == {"golf": b"train", "walk": b"test"}
    assert not list(tmp_path.rglob("smile*"))


def test_loose_files_are_found_at_any_depth_under_altered_names(tmp_path):
    for name in ("a/b/c/Tips_HD__more.AVI", "b.mp4", "._b.avi", "__MACOSX/b.avi", "Thumbs.db", "broken.zip"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    assert found(tmp_path, tmp_path / ".scratch") == {"golf": b"a/b/c/Tips_HD__more.AVI", "walk": b"b.mp4"}


def test_two_different_copies_are_refused(tmp_path):
    for release in ("org", "sta"):
        (tmp_path / release).mkdir()
        (tmp_path / release / "b.avi").write_text(release)
    with pytest.raises(AcanError, match="Point at one copy"):
        found(tmp_path, tmp_path / ".scratch")


@pytest.mark.parametrize("name", ["../../../x/b.avi", "../b.avi", "..\\..\\x\\b.avi", "{outside}/b.avi", "C:/b.avi"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "raw.zip", "w") as archive:
        archive.writestr(name.format(outside=tmp_path), "video")
    scratch = tmp_path / "a/b/c/scratch"
    found(tmp_path / "raw.zip", scratch)
    assert all(path.is_relative_to(scratch) for path in tmp_path.rglob("*.avi"))


@pytest.mark.parametrize("name", ["raw.zip", "raw.rar"])
def test_a_cut_archive_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(rar({"walk/b.avi": bytes(range(256)) * 40}, store=True)[:5000])
    with pytest.raises(AcanError, match=f"Cannot unpack .*{name}"):
        found(tmp_path / name, tmp_path / "scratch")


def rar_by_the_specification(name, content, crc):
    """A RAR 2 archive with one stored file. No RAR library has a hand in it."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    file = struct.pack("<IIBIIBBHI", len(content), len(content), 2, crc, 0x3E210000, 20, 0x30, len(name), 32) + name
    return (
        b"Rar!\x1a\x07\x00" + block(0x73, 0, bytes(6)) + block(0x74, 0x8000, file) + content + block(0x7B, 0x4000, b"")
    )


def test_a_rar_from_another_writer_unpacks_and_is_held_to_its_crc(tmp_path):
    for name, crc in {"good.rar": zlib.crc32(b"video"), "bad.rar": 1}.items():
        (tmp_path / name).write_bytes(rar_by_the_specification(b"walk\\b.avi", b"video", crc))
    assert found(tmp_path / "good.rar", tmp_path / "scratch") == {"walk": b"video"}
    with pytest.raises(AcanError, match="Cannot unpack"):
        found(tmp_path / "bad.rar", tmp_path / "scratch")


def test_wrong_output_of_the_rar_reader_is_not_kept(tmp_path):
    archive = rars.RarFile.from_bytes(rar({"b.avi": b"video"}))
    faulty = SimpleNamespace(getinfo=archive.getinfo, read_many=lambda names: [b"vidEo"])
    with pytest.raises(RuntimeError, match="checksum"):
        _extract(faulty, {"b.avi": tmp_path / "b.avi"})
    assert not list(tmp_path.iterdir())
