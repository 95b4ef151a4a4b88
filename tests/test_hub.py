"""The real clients against a loopback Hub."""

import shutil
from pathlib import Path

import datasets
import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub import HfApi, ModelCard, constants
from support.commands import acan, refusal, same_weights, train, training_flags, weights_of
from support.servers import READ_TOKEN

from acan_data import open_dataset, streaming_paired_loader
from acan_data.building import shards
from acan_train import encoders, load_model
from acan_train.encoders.credits import credit_for
from acan_train.encoders.small import SmallEncoder
from acan_train.encoders.weights import HUB_REVISIONS
from acan_train.models.folder import locate_model
from acan_train.runs.folder import RunFolder


@pytest.mark.parametrize("streaming", [False, True])
def test_a_published_dataset_is_private_and_loads(hub, toy_data, monkeypatch, streaming):
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    acan("publish", toy_data, "owner/toy")
    assert hub.repos["dataset", "owner/toy"].private
    rows = datasets.load_dataset("owner/toy", "night", split="test", streaming=streaming)
    local = open_dataset(toy_data).split("night", "test")
    assert [(row["mp4"]["bytes"], row["cls"]) for row in rows] == [
        (local.read(index), entry.label) for index, entry in enumerate(local.entries)
    ]


def test_publishing_again_removes_stale_shards_and_nothing_else(hub, toy_videos, toy_data, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_CLIPS", 5)
    acan("build", "custom", toy_videos, "--out", tmp_path / "data")
    acan("publish", tmp_path / "data", "owner/again")
    theirs = {"NOTES.md", "day/train/backup.tar"}
    for name in theirs:
        HfApi().upload_file(path_or_fileobj=b"mine", path_in_repo=name, repo_id="owner/again", repo_type="dataset")
    acan("publish", toy_data, "owner/again", "--public")
    repo = hub.repos["dataset", "owner/again"]
    assert set(repo.files) == {".gitattributes", *theirs, *open_dataset(toy_data).manifest.all_files}
    assert not repo.private
    assert "is public" in refusal("publish", toy_data, "owner/again")

    (tmp_path / "data/day/test/shard-00000.tar").write_text("damaged")
    assert "wrong checksum" in refusal("publish", tmp_path / "data", "owner/damaged")
    assert ("dataset", "owner/damaged") not in hub.repos


def test_someone_elses_files_are_not_overwritten(toy_run):
    HfApi().create_repo("owner/other", private=True)
    HfApi().upload_file(path_or_fileobj=b"Another model", path_in_repo="README.md", repo_id="owner/other")
    assert "README.md, which acan did not write" in refusal("push", toy_run, "owner/other")


def test_a_run_trains_from_the_hub_records_the_revision_and_pushes(hub, toy_data, toy_videos, tmp_path):
    acan("publish", toy_data, "owner/clips")
    revision = hub.repos["dataset", "owner/clips"].head
    run = train("owner/clips", tmp_path / "run", "--push-to-hub", "owner/model")
    assert same_weights(run, train(toy_data, tmp_path / "local"))
    assert RunFolder(run).read_record()["revision"] == revision
    assert open_dataset(f"owner/clips@{revision}").revision == revision

    repo = hub.repos["model", "owner/model"]
    assert repo.private
    assert set(repo.files) == {".gitattributes", "README.md", "config.json", "model.safetensors"}
    card = ModelCard(repo.files["README.md"].decode())
    assert all(fact in card.text for fact in (revision, "| Selection rule | last |", "top-1", "max_steps: 4"))
    video = min(toy_videos.glob("night/test/*/*"))
    assert load_model("owner/model").predict(video) == load_model(run).predict(video)
    acan("push", tmp_path / "local", "owner/model")


@pytest.mark.parametrize(("token", "cause"), [("", "no token"), ("hf_wrong", "nvalid"), (READ_TOKEN, "cannot write")])
def test_the_token_is_checked_before_training(toy_data, tmp_path, monkeypatch, token, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    assert cause in refusal("train", *training_flags(toy_data, tmp_path / "run", "--push-to-hub", "owner/denied"))
    assert not (tmp_path / "run").exists()


def test_the_streaming_loader_reads_from_the_hub_and_stores_no_shard(toy_data):
    acan("publish", toy_data, "owner/stream")
    remote, local = (
        next(streaming_paired_loader(data, "day", "night", size=32)) for data in ("owner/stream", toy_data)
    )
    assert all(map(torch.equal, remote, local))
    assert not list(open_dataset("owner/stream", shards=False).root.rglob("*.tar"))


def test_a_name_that_is_neither_folder_nor_repository_is_explained():
    assert "not a local folder" in refusal("verify", "dta/real")


@pytest.mark.parametrize("failing", ["/blobs/", "/api/validate-yaml"])
def test_a_failed_transfer_or_a_rejected_card_is_explained(hub, toy_data, monkeypatch, failing):
    monkeypatch.setattr(hub, "refuses", lambda path: path.startswith(failing))
    assert "Refused by the test" in refusal("publish", toy_data, "owner/failing")
    assert set(hub.repos["dataset", "owner/failing"].files) == {".gitattributes"}


def test_many_files_go_in_small_commits_and_appear_whole_or_not_at_all(
    hub, toy_videos, toy_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(shards, "SHARD_CLIPS", 3)
    monkeypatch.setattr("acan_data.system.hub.FILES_A_COMMIT", 10)
    acan("build", "custom", toy_videos, "--out", tmp_path / "data")
    acan("publish", toy_data, "owner/large")
    repo = hub.repos["dataset", "owner/large"]
    before = repo.head
    with monkeypatch.context() as failing:
        failing.setattr(hub, "refuses", lambda path: "/commit/" in path and len(repo.commit_sizes) == 3)
        refusal("publish", tmp_path / "data", "owner/large")
    assert (repo.head, repo.pull_requests) == (before, [None])
    assert acan("publish", tmp_path / "data", "owner/large").endswith(f"{repo.head}.\n")
    assert max(repo.commit_sizes) == 10
    assert "intact: 48 clips" in acan("verify", f"owner/large@{repo.head}")
    assert len(repo.files) == 1 + len(open_dataset(tmp_path / "data").manifest.all_files) > 20

    published = repo.head
    assert acan("publish", tmp_path / "data", "owner/large").endswith(f"{published}.\n")
    last = max(name for name in repo.files if name.endswith(".tar"))
    repo.commit(repo.files | {last: b"changed"})
    acan("publish", tmp_path / "data", "owner/large")
    assert repo.files == repo.commits[published]


def test_published_weights_are_pinned_and_a_run_notices_new_ones(hub, toy_data, tmp_path, monkeypatch):
    def publish(seed):
        torch.manual_seed(seed)
        weights = safetensors.torch.save(timm.create_model("test_resnet.r160_in1k").state_dict())
        HfApi().upload_file(path_or_fileobj=weights, path_in_repo="model.safetensors", repo_id=name)
        return hub.repos["model", name].head

    name = "timm/test_resnet.r160_in1k"
    HfApi().create_repo(name)
    flags = training_flags(toy_data, tmp_path, "--encoder", name, "--max-steps", 1, "--frames", 2)
    monkeypatch.setitem(HUB_REVISIONS, name, publish(0))
    acan("train", *flags)
    publish(1)
    assert "top-1" in acan("train", *flags)
    monkeypatch.delitem(HUB_REVISIONS, name)
    assert "weights_sha256: was" in refusal("train", *flags)


def test_a_run_names_published_weights_and_what_is_shared_holds_them(hub, toy_data, toy_videos, tmp_path, monkeypatch):
    name, video = "owner/eyes", min(toy_videos.glob("night/test/*/*"))
    HfApi().create_repo(name)
    weights = safetensors.torch.save(encoders.create("small", "none").state_dict())
    HfApi().upload_file(path_or_fileobj=weights, path_in_repo="model.safetensors", repo_id=name)
    monkeypatch.setattr(SmallEncoder, "repo_id", name)
    monkeypatch.setitem(HUB_REVISIONS, name, hub.repos["model", name].head)
    run = train(toy_data, tmp_path / "run", "--recipe", "default", "--encoder", "small")
    assert not any(key.startswith("frozen.") for key in weights_of(run))
    expected, cached = load_model(run).predict(video), Path(constants.HF_HUB_CACHE, "models--owner--eyes")
    acan("export", run, "--format", "safetensors", "--out", tmp_path / "whole")
    acan("push", run, "owner/whole")

    shutil.rmtree(cached)
    assert load_model(run).predict(video) == expected
    (blob,) = cached.glob("blobs/*")
    blob.write_bytes(blob.read_bytes()[:-400] + bytes(range(100)) * 4)
    assert "are not those that" in refusal("predict", run, video)
    shutil.rmtree(cached)
    del hub.repos["model", name]
    assert "--format safetensors" in refusal("predict", run, video)
    assert load_model(tmp_path / "whole").predict(video) == load_model("owner/whole").predict(video) == expected


@pytest.mark.parametrize("weights", ["file", "none"])
def test_what_is_shared_credits_the_weights_that_it_started_from(hub, toy_data, tmp_path, monkeypatch, weights):
    monkeypatch.setattr(SmallEncoder, "credit", credit_for("microsoft/xclip-base-patch32"))
    safetensors.torch.save_file(encoders.create("small", "none").state_dict(), file := tmp_path / "eyes.safetensors")
    flags = "--recipe", "default", "--encoder", "small", "--weights", file if weights == "file" else "none"
    run = train(toy_data, tmp_path / "run", *flags)
    acan("push", run, f"owner/{weights}")
    acan("export", run, "--format", "safetensors", "--out", tmp_path / "whole")
    for folder in (run / "model", tmp_path / "whole", locate_model(f"owner/{weights}")):
        card = ModelCard.load(folder / "README.md")
        if weights == "none":
            assert (card.data.license, card.data.base_model, (folder / "NOTICE.md").exists()) == (
                "unknown",
                None,
                False,
            )
            continue
        assert (card.data.license, card.data.base_model) == ("mit", ["microsoft/xclip-base-patch32"])
        assert card.text.count("the labels of Kinetics-400") == 1
        assert "Copyright (c) Microsoft Corporation.\n\nPermission is hereby" in (folder / "NOTICE.md").read_text()
