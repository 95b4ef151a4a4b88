"""`--encoder hf/...`, on small models with random weights. test_pretrained.py has the published ones."""

import json
import shutil

import pytest
import torch
import transformers
from support.reference import SHARED, needs_shared

import acan_train
from acan_data import AcanError
from acan_train import encoders

SMALL = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
SHAPE = {"num_frames": 4, "image_size": 32, "patch_size": 8}


@pytest.fixture(params=["VideoMAE", "Timesformer"])
def published(request, tmp_path):
    config = getattr(transformers, f"{request.param}Config")(**SMALL, **SHAPE)
    model = getattr(transformers, f"{request.param}ForVideoClassification")(config).eval()
    model.save_pretrained(tmp_path / "private/tiny")
    (tmp_path / "private/tiny/preprocessor_config.json").write_text(json.dumps({"image_mean": [0.1, 0.2, 0.3]}))
    return model.base_model, f"hf/{tmp_path}/private/tiny"


@torch.no_grad()
def test_it_computes_the_models_tokens_at_their_places_with_the_models_own_input(published):
    model, name = published
    encoder, clips = encoders.create(name).eval(), torch.randn(2, 3, 4, 32, 32)
    assert (encoder.spec.frames, encoder.spec.size, encoder.spec.mean) == (4, 32, (0.1, 0.2, 0.3))
    tokens, (pooled, tap) = model(clips.transpose(1, 2)).last_hidden_state, encoder(clips)
    torch.testing.assert_close(pooled, tokens.mean(1) if tap.shape[2] == 2 else tokens[:, 0])
    clips[:, :, 2:, 8:16, 24:] += 5
    changed = (encoder(clips).tap - tap).norm(dim=1)[0]
    time, down, across = torch.unravel_index(changed.argmax(), changed.shape)
    assert (time >= len(changed) / 2, down, across) == (True, 1, 3)


@pytest.mark.parametrize("settings", [{}, {"recipe": "finetune", "max_steps": 1, "frozen_stages": 1}])
def test_a_model_on_it_outlives_its_folder_and_does_not_name_it(published, toy_data, tmp_path, settings):
    run = acan_train.train(toy_data, "day", "night", tmp_path / "run", encoder=published[1], log_with=[], **settings)
    shutil.rmtree(tmp_path / "private")
    assert acan_train.evaluate(run, toy_data, "night").confusion == run.metrics.scores.confusion
    assert run.model.config.frozen == (not settings)
    assert not any(b"private" in path.read_bytes() for path in run.path.glob("model/*"))


@pytest.mark.parametrize("attention", ["space_only", "joint_space_time"])
def test_every_kind_of_timesformer_has_its_tokens_at_their_places(tmp_path, attention):
    config = transformers.TimesformerConfig(**SMALL, **SHAPE, attention_type=attention)
    transformers.TimesformerModel(config).save_pretrained(tmp_path)
    encoder, clips = encoders.create(f"hf/{tmp_path}").eval(), torch.randn(2, 3, 4, 32, 32)
    pooled, tap = encoder(clips)
    clips[1, :, 2, 8:16, 24:] += 5
    changed = (encoder(clips).tap - tap).norm(dim=1)
    assert (pooled.shape, torch.unravel_index(changed.argmax(), changed.shape)) == ((2, 24), (1, 2, 1, 3))


def test_a_models_own_checkpoint_serves_as_weights_and_another_models_does_not(published, tmp_path):
    name, file = published[1], tmp_path / "private/tiny/model.safetensors"
    torch.testing.assert_close(encoders.create(name, file).state_dict(), encoders.create(name).state_dict())
    torch.save({"other": torch.ones(1)}, tmp_path / "other.pt")
    with pytest.raises(AcanError, match="lacks"):
        encoders.create(name, tmp_path / "other.pt")


@pytest.mark.parametrize("file", ["processor_config.json", "video_preprocessor_config.json"])
def test_the_type_and_the_colours_are_read_wherever_transformers_keeps_them(published, tmp_path, file):
    folder, colours = tmp_path / "private/tiny", {"image_mean": [0.3, 0.2, 0.1], "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").unlink()
    (folder / file).write_text(json.dumps(colours if file.startswith("video") else {"image_processor": colours}))
    config = json.loads((folder / "config.json").read_text())
    del config["dtype"]
    (folder / "config.json").write_text(json.dumps(config | {"torch_dtype": "bfloat16"}))
    encoder = encoders.create(published[1])
    assert encoder(torch.randn(1, 3, 4, 32, 32)).pooled.dtype == torch.float32
    assert (encoder.spec.mean, encoder.spec.std) == ((0.3, 0.2, 0.1), (0.5,) * 3)


@needs_shared
@pytest.mark.parametrize("name", ["videomae", "videomae-torch-dtype", "xclip-processor"])
def test_the_reference_models_train(toy_data, tmp_path, name):
    folder = SHARED / "inputs/models" / name
    settings = {"encoder": f"hf/{folder}", "weights": folder / "model.safetensors", "precision": "fp32"}
    spec = acan_train.train(toy_data, "day", "night", tmp_path, **settings).model.inputs.networks[0].spec
    assert (spec.mean == (0.1, 0.2, 0.3) and spec.std == (0.5,) * 3) == (name == "xclip-processor")


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(AcanError, match="of type bert"):
        encoders.create(f"hf/{tmp_path}")
