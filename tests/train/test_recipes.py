import re
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.reference import ROOT

from acan_data import AcanError
from acan_train import methods, recipes
from acan_train.models.settings import Network
from acan_train.recipes.recipe import OWNERS, PARTS, Recipe
from acan_train.sweeps.rows import other_differences

SMALL = {"encoder": "small"}


def keys_of(*layers):
    """Every key, whether the run reads it or not."""
    written = recipes.load(*layers)
    defaults = {key: value for part in PARTS for key, value in dict(part.taken_from(written.values)).items()}
    return SimpleNamespace(**defaults)


def test_flags_override_a_file_which_overrides_what_it_extends(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(
        b"\xef\xbb\xbfextends: demo\r\nframes: 3\r\noptimizer: {learning_rate: 1e-3}\r\n"
    )
    recipe = keys_of(str(tmp_path / "mine.yaml"), {"size": 20})
    assert (recipe.frames, recipe.size, recipe.encoder) == (3, 20, "small")
    assert (recipe.optimizer.name, recipe.optimizer.learning_rate) == ("adamw", 0.001)


def test_another_method_encoder_or_length_drops_what_belonged_to_the_old_one():
    base = {"method_options": {"pcd_weight": 2}}
    assert keys_of("demo", base, {"method": "acan"}).method_options == {"pcd_weight": 2}
    changed = keys_of("demo", base, {"method": "source-only", "encoder": "mfnet", "epochs": 2})
    assert (changed.method_options, changed.weights, changed.max_steps) == ({}, "pretrained", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("size: 1\nsize: 2", "twice"),
        ("- size", "key: value"),
        ("size: [", "not valid YAML"),
        ("extends: r.yaml", "itself"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, cause):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(AcanError, match=cause):
        recipes.load(str(tmp_path / "r.yaml"))


@given(st.floats(1e-12, 1e3), st.integers(0, 2**40))
def test_assigned_numbers_arrive_unchanged(rate, seed):
    recipe = keys_of("demo", recipes.parse_assignments([f"optimizer.learning_rate={rate}", f"seed={seed}"]))
    assert (recipe.optimizer.learning_rate, recipe.seed, recipe.optimizer.name) == (rate, seed, "adamw")


@pytest.mark.parametrize(
    ("encoder", "method", "optimizer", "frozen"),
    [(None, "ridge", "sgd", True), ("timm/resnet50", "acan", "adamw", False), ("mfnet", "acan", "sgd", False)],
)
def test_without_a_recipe_the_encoder_decides_where_to_start(encoder, method, optimizer, frozen):
    recipe = keys_of(recipes.starting_point(encoder), {"encoder": encoder} if encoder else {})
    assert (recipe.method, recipe.optimizer.name, bool(recipe.encode_once)) == (method, optimizer, frozen)


@pytest.mark.parametrize("name", ["default", "xclip", "adapter", "finetune", "demo", "paper/acan"])
@pytest.mark.parametrize("method", methods.registry.names())
def test_choosing_a_method_changes_nothing_else(name, method):
    written = (recipes.load(name, SMALL, choice) for choice in ({}, {"method": method}))
    first, second = (Recipe.around(Network.taken_from(each.values).with_defaults(), *each).keys() for each in written)
    assert other_differences(first, second) == []


@pytest.mark.parametrize("method", [name for name in methods.registry.built_in if name != "target-only"])
def test_every_method_starts_from_the_defaults_encoders_and_is_followed_by_self_training(method):
    recipe = recipes.load(recipes.starting_point(None, method), {"method": method}).for_training()
    assert recipe.network.backbones == recipes.load("default").for_training().network.backbones
    assert recipe.adapt.adapt == ("self-training",)


def test_the_recipes_on_xclip_keep_their_whole_tap_and_their_random_start():
    for recipe in map(keys_of, ("xclip", "adapter", "compare/source-only")):
        assert (recipe.tap, recipe.start, recipe.optimizer.name, recipe.max_steps) == ("whole", "random", "adamw", 1000)
        assert (list(recipe.adapt), recipe.optimizer.learning_rate) == (["statistics"], 0.002)


def test_r2plus1d_runs_at_its_own_scale():
    name = "torchvision/r2plus1d_18"
    recipe = recipes.load(recipes.starting_point(name), {"encoder": name})
    shape = recipe.for_training().network
    assert (shape.frames, shape.size) == (16, 112)


@pytest.mark.parametrize("text", ["1e3", "1E+3", "1.0e3", "1000", "1_000"])
def test_a_number_of_steps_may_have_an_exponent(text):
    assert keys_of("demo", recipes.parse_assignments([f"max_steps={text}"])).max_steps == 1000


def test_only_the_papers_recipes_flip():
    assert {name for name in recipes.names() if keys_of(name).flip} == {
        name for name in recipes.names() if name.startswith("paper/")
    }


def test_the_documented_keys_are_all_the_keys_with_the_values_that_a_run_gets():
    rows = re.findall(r"^\| `([\w.]+)` \| `(.*?)` \| `(.*?)` \|", (ROOT / "docs/training.md").read_text(), re.MULTILINE)
    for column, name in enumerate(("default", None), start=1):
        written, values = recipes.load(name), {}
        for part in (*(part.taken_from(written.values) for part in PARTS), *written.for_training().parts):
            values |= part.model_dump(mode="json", exclude={"method_options", "encoder_options", "step_options"})
        values |= {f"optimizer.{key}": value for key, value in values.pop("optimizer").items()}
        values["beside"] = [backbone["encoder"] for backbone in values["beside"]]
        assert {row[0]: yaml.safe_load(row[column]) for row in rows} == values


@pytest.mark.parametrize("text", ["", "# To do\n"])
def test_an_empty_recipe_is_named(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(AcanError, match="is empty"):
        recipes.load(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("encoder", ["vjepa2", "vjepa2-ssv2"])
def test_a_method_that_reads_vjepas_tap_gets_every_patch_encoded(encoder):
    def completed(method, **options):
        keys = {"encoder": encoder, "method": method, "encoder_options": options}
        return recipes.load("adapter", keys).for_training().network

    assert (completed("acan").encoder_options["keep"], completed("dann").encoder_options["keep"]) == (1, 1 / 3)
    completed("acan").check_tap()
    with pytest.raises(AcanError, match="reads every position"):
        completed("acan", keep=0.5).check_tap()


@pytest.mark.parametrize("former", ["target_statistics=false", "method_options.adapt=false", "source_free=shot"])
def test_the_keys_of_earlier_releases_are_refused_by_name(former):
    with pytest.raises(AcanError, match=f"{re.split('[.=]', former)[-2]}: unknown key"):
        recipes.load("default", recipes.parse_assignments([former])).for_training()


@given(st.sampled_from(["default", "demo", "adapter", "paper/acan"]), st.sampled_from(sorted(OWNERS)))
def test_a_key_is_either_refused_or_recorded(name, key):
    recipe = recipes.load(name, SMALL).for_training()
    assert (key in recipe.keys()) != bool(recipe.unread([key]))  # noqa: SIM118
