import pytest

from acan_data.sources.columns import Headings
from acan_data.sources.custom import custom_collection
from acan_data.spans import WHOLE


@pytest.fixture
def tmp_path(tmp_path):
    """A level deeper, because a list looks for its videos in the folders beside its own, which are other tests'."""
    (tmp_path / "own").mkdir()
    return tmp_path / "own"


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    """Makes the files, and reads them as the domain `day`. Listing decodes nothing, so they need no pictures."""
    monkeypatch.chdir(tmp_path)

    def read(files, *paths, roots=(), classes=None, lists=None, columns=()):
        for name in files.split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name)
        for name, text in (lists or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, newline="")
        domains, roots = [("day", tmp_path / path) for path in paths], [tmp_path / root for root in roots]
        records = custom_collection(
            None, domains, roots, classes and tmp_path / classes, Headings.parse(columns)
        ).records
        assert all(record.path.exists() for record in records)
        return sorted((r.name, r.split, r.class_name, *[r.span] * (r.span != WHOLE)) for r in records)

    return read
