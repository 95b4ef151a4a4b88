import csv
import json
import re

import pytest
import torch
from support.commands import acan, refusal

from acan_train import encoders
from acan_train.sweeps.runner import job_flags, slots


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
    assert re.search(r"=bad\\_1 +& failed or stopped +& +& ", (out / "results.tex").read_text())

    acan("report", out)
    assert (out / "report.html").read_text().count("<img") == 6
    assert (out / "figures/results-day-to-night.png").exists()


def test_a_grid_is_paired_and_outlasts_a_second_sweep_and_another_working_folder(toy_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(encoders.create("small", "none").state_dict(), "small.pt")
    command = ["sweep", "--data", toy_data, "--direction", "day:night", "--seeds", 1, "--out", "sweep", "--jobs", 2]
    command += ["--recipe", "demo", "--vary", "method=source-only,dann", "--set", "weights=small.pt"]
    command += ["--set", "seed=7", "--set", "size=32"]
    acan(*command, "--set", "max_steps=2")
    first = rows_of(tmp_path / "sweep/results.csv")
    row = first["demo method=dann"]
    assert (row["baseline"], row["videos"]) == ("demo method=source-only", "8")
    assert float(row["gain_low"]) <= float(row["gain"]) <= float(row["gain_high"])
    assert [json.loads(path.read_text())["seed"] for path in tmp_path.rglob("metrics.json")] == [7, 7]

    planned = acan(*command, "--set", "max_steps=3", "--dry-run")
    assert planned.count("to run") == 2
    assert "method=dann/seed-7" not in planned
    assert rows_of(tmp_path / "sweep/results.csv") == first
    assert rows_of(tmp_path / "sweep/results-2.csv")["demo method=dann"]["mean"] == ""

    monkeypatch.chdir(tmp_path / "sweep")
    (tmp_path / "small.pt").unlink()
    acan("report", ".", "--videos", 4)
    page = (tmp_path / "sweep/report.html").read_text()
    assert f"<td>demo method=dann</td><td>{float(row['mean']):.1f}</td>" in page
    assert str(tmp_path) not in page


def test_jobs_spread_over_the_gpus():
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots(["2", "5"], None)] == ["2", "5"]
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots(["2", "5"], 3)] == ["2", "5", "2"]
    assert slots([], None) == [{}]


def test_jobs_share_the_cores_between_their_workers(monkeypatch):
    monkeypatch.setattr("acan_train.runtime.hardware.usable_cores", lambda: 32)
    assert job_flags(slots(list("0123"), None), None, None) == ["--workers=7"]
    assert job_flags(slots([], 2), None, None) == ["--workers=4"]
    assert job_flags(slots([], 2), 0, None) == ["--workers=0"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--table", "IX"], "Unknown table"),
        (["--table", "VI"], "The domains are: day, night"),
        (["--table", "VI", "--direction", "day:dusk"], "'day:dusk' has 0"),
        (["--recipe", "demo", "--vary", "seed=1,2"], "Seeds are averaged"),
        (["--recipe", "demo", "--vary", "frames"], "KEY=A,B,C"),
        (["--recipe", "demo", "--baseline", "other"], "Unknown baseline row 'other'"),
        (["--table", "VI", "--slice", "2/2"], "--slice"),
        (["--table", "VI", "--weights", "mfnet.pth"], "ENCODER=PATH"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(toy_data, tmp_path, flags, cause):
    assert cause in refusal("sweep", "--data", toy_data, "--out", tmp_path, *flags)


def test_a_dry_run_counts_steps_and_estimates_disk_and_time(toy_data, tmp_path):
    flags = "--data", toy_data, "--direction", "day:night", "--seeds", 3, "--out", tmp_path, "--dry-run"
    small = "--set", "encoder=small", "--set", "weights=none"
    printed = acan("sweep", *flags, "--recipe", "demo", "--recipe", "default", "--recipe", "paper/dann", *small)
    assert re.search(
        r"Runs to do +9\nTraining steps +1,500\nDisk +0.0[1-9] GB\nTime on this machine +about \d", printed
    )
