import csv
import json
from html.parser import HTMLParser

import pytest
import torch
from support.commands import acan, refusal, train
from support.videos import copy_tree

from acan_data import open_dataset
from acan_data.loading.clips import Clips
from acan_train import load_model
from acan_train.reports import probes
from acan_train.sweeps.paper import TABLES
from acan_train.sweeps.plan import Direction, Plan, load_rows
from acan_train.sweeps.runner import slots
from acan_train.sweeps.tables import write_tables


def rows_of(path):
    return {row["recipe"]: row for row in csv.DictReader(path.read_text().splitlines())}


def test_a_sweep_runs_in_slices_carries_on_past_a_failure_and_skips_what_is_done(toy_data, tmp_path):
    small = "extends: demo\nmax_steps: 2\nsize: 32\n"
    (tmp_path / "=bad_1.yaml").write_text(small + "weights: absent.pth")
    (tmp_path / "plain.yaml").write_text(small + "method: source-only")
    out = tmp_path / "sweep"
    command = ["sweep", "--data", toy_data, "--direction", "day:night", "--seeds", 2, "--out", out, "--jobs", 2]
    command += ["--recipe", tmp_path / "=bad_1.yaml", "--recipe", tmp_path / "plain.yaml"]

    acan(*command, "--slice", "3/4")
    (first,) = out.rglob("metrics.json")
    written = first.stat().st_mtime_ns
    message = refusal(*command)
    assert "2 of 4 runs failed" in message
    assert "absent.pth does not exist" in message
    assert first.stat().st_mtime_ns == written
    rows, scores = (
        rows_of(out / "results.csv"),
        [json.loads(p.read_text())["target_top1"] for p in out.rglob("metrics.json")],
    )
    assert (rows["plain"]["runs"], float(rows["plain"]["mean"])) == ("2", sum(scores) / 2)
    assert rows["'=bad_1"]["mean"] == ""
    assert r"=bad\_1 &  & " in (out / "results.tex").read_text()

    acan("report", out)
    assert (out / "report.html").read_text().count("<img") == 6
    acan(*command, "--dry-run", "--set", "max_steps=3")
    assert rows_of(out / "results.csv")["plain"]["mean"] == ""  # Runs with other settings never fill a cell.


@pytest.mark.parametrize("partial", [[], ["3 clips are missing"]])
def test_a_table_works_out_gain_and_gap_and_quotes_the_paper_only_for_the_full_benchmark(tmp_path, partial):
    direction = Direction(source="hmdb", target="arid", data="", kind="hmdb-arid", checksum="", partial=partial)
    plan = Plan(
        name="t", recipes=load_rows(TABLES["VII"].recipes, {}, {}), directions=[direction], seeds=3, overrides=[]
    )
    for row, scores in {"source-only": [40, 40], "acan": [48, 50, 52], "target-only": [80]}.items():
        for job, score in zip(plan.jobs_of(f"paper/{row}", direction, tmp_path), scores, strict=False):
            with job.folder.claim(job.settings, {}):
                job.folder.finish({"target_top1": score})
    markdown = write_tables(plan, tmp_path)
    assert "| paper/acan | 50.0 ± 2.0 | 3 | +10.0 | 25% |" + ("\n" if partial else " 58.0 |\n") in markdown
    assert "| paper/acan-l2-norm |  |  |  |  |" in markdown
    assert ("3 clips are missing" in markdown) == bool(partial)


def test_jobs_spread_over_the_gpus():
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots(["2", "5"], None)] == ["2", "5"]
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots(["2", "5"], 3)] == ["2", "5", "2"]
    assert slots([], None) == [{}]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--table", "IX"], "Unknown table"),
        (["--table", "VI"], "The domains are: day, night"),
        (["--table", "VI", "--direction", "day:dusk"], "'day:dusk' has 0"),
        (["--table", "VI", "--slice", "2/2"], "--slice"),
        (["--table", "VI", "--weights", "mfnet.pth"], "ENCODER=PATH"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(toy_data, tmp_path, flags, cause):
    assert cause in refusal("sweep", "--data", toy_data, "--out", tmp_path, *flags)


def test_a_report_is_self_contained_and_keeps_names_as_text(toy_videos, tmp_path):
    hostile = r"<script>$\frac$"
    videos = copy_tree(
        toy_videos, tmp_path / "videos", lambda p: (*p[:2], p[2].replace("rise", hostile), hostile + p[3])
    )
    acan("build", "custom", videos, "--out", tmp_path / "data")
    run = train(tmp_path / "data", tmp_path / "<script>")
    acan("report", run, "--pixel", 1, 0, 1)
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed((run / "report.html").read_text())
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert [attributes["src"][:10] for _, attributes in tags if "src" in attributes] == ["data:image"] * 6
    assert len(list(run.glob("figures/*.png"))) == 6
    assert r"&lt;script&gt;$\frac$" in (run / "figures/confusion.svg").read_text()


def test_grad_cam_on_a_framewise_encoder_equals_the_classic_activation_map(toy_data, tmp_path):
    flags = ["--method", "source-only", "--encoder", "timm/resnet10t", "--weights", "none", "--size", 64, "--frames", 2]
    flags += ["--set", "encoder_options={tap: -1, temporal: false}", "--max-steps", 1]
    model = load_model(train(toy_data, tmp_path, *flags))
    clips = Clips(open_dataset(toy_data).split("night", "test"), model.config.shape)
    with torch.no_grad():
        view = clips.for_scoring(0, 1)
        tap, weights = model.method.encoder(model.normalise(view)).tap[0], model.method.classifier.linear.weight
        classic = torch.einsum("c,cthw->thw", weights[model(view).argmax()], tap).relu() / tap[0].numel()
    assert classic.any()
    torch.testing.assert_close(torch.from_numpy(probes.activation_map(model, clips, 0).heat), classic)


def test_no_share_is_given_of_a_gap_within_the_seeds_spread(tmp_path):
    direction = Direction(source="day", target="night", data="", kind="custom", checksum="", partial=[])
    scores = {"compare/source-only": [40, 43], "laptop": [34, 35], "compare/target-only": [39, 46]}
    plan = Plan(name="t", recipes=load_rows(list(scores), {}, {}), directions=[direction], seeds=2, overrides=[])
    for row, values in scores.items():
        for job, score in zip(plan.jobs_of(row, direction, tmp_path), values, strict=True):
            with job.folder.claim(job.settings, {}):
                job.folder.finish({"target_top1": score})
    assert "| laptop | 34.5 ± 0.7 | 2 | -7.0 |  |" in write_tables(plan, tmp_path)
