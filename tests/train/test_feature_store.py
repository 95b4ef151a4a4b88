import torch

from acan_train import encoders
from acan_train.features import backbones
from acan_train.features.store import FeatureStore


def test_many_small_additions_are_joined_and_nothing_is_lost(tmp_path):
    FeatureStore(tmp_path, (), ["pooled", "tap"]).add(
        [["big"]], {"pooled": torch.ones(1, 1, 2), "tap": torch.ones(1, 1, 9)}
    )
    first, second = (FeatureStore(tmp_path, (), ["pooled"]) for _ in range(2))
    for number in range(100):
        (first if number % 3 else second).add([[str(number)]], {"pooled": torch.full((1, 1, 2), float(number))})
    assert len(list(first.folder.iterdir())) < 40
    store, with_taps = FeatureStore(tmp_path, (), ["pooled"]), FeatureStore(tmp_path, (), ["pooled", "tap"])
    assert [store.get(str(number))["pooled"][0, 0] for number in range(100)] == list(range(100))
    assert with_taps.get("big")
    assert not with_taps.get("0")


def test_a_row_with_zeroed_bytes_is_absent_until_it_is_stored_again(tmp_path):
    rows = {"pooled": torch.rand(2, 1, 100)}
    (store := FeatureStore(tmp_path, (), ["pooled"])).add([["a"], ["b"]], rows)
    (path,) = store.folder.iterdir()
    path.write_bytes(path.read_bytes()[:-40] + bytes(40))
    damaged = FeatureStore(tmp_path, (), ["pooled"])
    assert damaged.get("a")
    assert not damaged.get("b")
    damaged.add([["b"]], {"pooled": rows["pooled"][1:]})
    assert torch.equal(FeatureStore(tmp_path, (), ["pooled"]).get("b")["pooled"], rows["pooled"][1])


@torch.no_grad()
def test_bf16_gives_nearly_the_same_rows_and_keeps_them_apart(monkeypatch):
    monkeypatch.setattr(backbones, "fastest_precision", lambda device: "bf16")
    network, clips = (
        encoders.create("vjepa2", "none", layer=1),
        torch.randint(256, (2, 3, 4, 32, 32), dtype=torch.uint8),
    )
    config = backbones.BackboneConfig(encoder="vjepa2", encoder_options={}, frames=4, size=32)
    exact, fast = (backbones.Backbones([network], [config], exact) for exact in (True, False))
    assert 0 < (exact(clips, "clip", True) - fast(clips, "clip", True)).abs().max() < 0.1
    assert exact.identity(0, "clip") != fast.identity(0, "clip")
