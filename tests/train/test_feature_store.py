import pytest
import torch

from acan_train import encoders
from acan_train.features import backbones
from acan_train.features.store import FeatureStore


def test_the_rows_of_videos_outside_a_dataset_take_bounded_room_and_are_never_mixed_up(tmp_path, monkeypatch):
    monkeypatch.setattr("acan_train.features.store._RECENT_ROWS", 10)
    store = FeatureStore(tmp_path, (), ["pooled"])
    store.add(["kept"], {"pooled": torch.ones(1, 2)})
    for number in range(100):
        store.add_recent(str(number), {"pooled": torch.full((1, 2), float(number))})
    found = {number: float(row["pooled"][0, 0]) for number in range(100) if (row := store.get(str(number)))}
    assert (len(found), len(list(store.folder.rglob("*.pooled")))) == (10, 11)
    assert all(number == value for number, value in found.items()) and 99 in found
    assert store.get("kept") and not FeatureStore(tmp_path, (), ["pooled", "tap"]).get("kept")


@pytest.mark.parametrize(
    "damage", [lambda raw: raw[:9] + bytes(40) + raw[49:], lambda raw: bytes(len(raw)), lambda raw: raw[:-3]]
)
def test_a_damaged_row_is_absent_until_it_is_stored_again(tmp_path, damage):
    row, store = {"pooled": torch.rand(1, 100)}, FeatureStore(tmp_path, (), ["pooled"])
    store.add(["one"], row)
    (path,) = store.folder.rglob("*.pooled")
    path.write_bytes(damage(path.read_bytes()))
    assert not store.get("one")
    store.add(["one", "alias"], row)
    assert all(torch.equal(store.get(name)["pooled"], row["pooled"]) for name in ("one", "alias"))


@torch.no_grad()
def test_bf16_gives_nearly_the_same_rows_and_keeps_them_apart(monkeypatch):
    monkeypatch.setattr(backbones, "fastest_precision", lambda device: "bf16")
    network, clips = (
        encoders.create("vjepa2", "none", layer=1),
        torch.randint(256, (2, 3, 4, 32, 32), dtype=torch.uint8),
    )
    config = backbones.BackboneConfig(encoder="vjepa2", encoder_options={}, frames=4, size=32)
    exact, fast = (backbones.Backbones([network], [config], exact) for exact in (True, False))
    assert 0 < (exact(clips, "clip", True)[0] - fast(clips, "clip", True)[0]).abs().max() < 0.1
    assert exact.identity(0, "clip") != fast.identity(0, "clip")
