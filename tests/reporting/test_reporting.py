"""The report, `relex compare` and `relex reproduce`."""

import json
import re
import shutil
from statistics import mean, stdev

from helpers import read_json, read_jsonl, records, write_jsonl

from ray_relex.reporting.compare import Run, comparison


def test_the_report_shows_both_models_and_needs_nothing_from_outside(trained):
    page, results = (trained / "report.html").read_text(), read_json(trained / "metrics.json")
    for by_set in results["scores"].values():
        low, high = (f"{100 * bound:.1f}" for bound in by_set["test"]["micro_f1_interval"])
        assert re.search(f"<td>{100 * by_set['test']['micro_f1']:.1f}</td><td[^>]*>{low} . {high}<", page)
    assert all(f"{rows} {group}" in page for group, rows in results["rounds"][0]["groups"].items())
    assert '<mark class="head">' in page
    assert not re.search("<script|src=|href=|url\\(", page)


def test_the_users_text_stays_text_in_the_report(train, files, tmp_path):
    def marked(name):
        rows = [row | {"text": row["text"] + " <script>"} for row in read_jsonl(files[name])]
        return write_jsonl(tmp_path / f"{name}.jsonl", json.loads(json.dumps(rows).replace('"founded"', '"<img x>"')))

    train(tmp_path / "run", labeled=marked("labeled"), unlabeled=marked("unlabeled"), dev=marked("dev"), test=None)
    page = (tmp_path / "run" / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "&lt;img x&gt;" in page
    assert "<script" not in page
    assert "<img" not in page


def test_compare_gives_mean_and_spread_over_seeds(train, relex, tmp_path):
    runs = {"a": (1, 100), "b": (2, 100), "c": (1, 400)}
    for name, (seed, sample) in runs.items():
        train(tmp_path / name, "--method", "frozen", "--seed", seed, "--set", f"corpus.sample={sample}")
    a, b, c = (100 * read_json(tmp_path / name / "metrics.json")["test"]["micro_f1"] for name in runs)
    _, output, _ = relex("compare", *(tmp_path / name for name in runs))
    assert re.search(rf"\n test.micro_f1 +{mean([a, b]):.1f} ± {stdev([a, b]):.1f} +{c:.1f}", output)
    assert re.search(r"corpus.sample +100 +400", output)
    by_id = [
        read_json(tmp_path / "c" / "run.json")["mlflow_run_id"],
        "--tracking-uri",
        f"sqlite:///{tmp_path}/mlflow.db",
    ]
    assert f"{c:.1f}" in relex("compare", *by_id)[1]
    assert relex("compare", tmp_path)[0] == 2


def test_a_run_with_a_store_of_its_own_keeps_it_and_a_deleted_runs_record_is_not_reused(train, relex, tmp_path):
    old, ids = tmp_path / "old", set()
    train(old, "--method", "frozen", "--tracking-uri", f"sqlite:///{old}/mlflow.db")
    assert f"{old}/mlflow.db" in train(old, "--method", "frozen")[1]
    for _ in range(2):
        shutil.rmtree(tmp_path / "new", ignore_errors=True)
        train(tmp_path / "new", "--method", "frozen")
        ids.add(read_json(tmp_path / "new" / "run.json")["mlflow_run_id"])
    assert len(ids) == 2
    assert relex("compare", old, tmp_path / "new")[0] == 0


def test_runs_on_different_test_sets_are_never_averaged():
    runs = [Run(name, {"seed": seed, "data.test": name}, {"test.micro_f1": 0.5}) for name, seed in ("a1", "b2")]
    assert comparison(runs)[0] == ["", "a", "b"]


def write_as_tacred(source, target, rows):
    converted = []
    for row in records(source)[:rows]:
        edges = [len(row["text"][: row[name]].split()) for name in ("head_start", "head_end", "tail_start", "tail_end")]
        spans = dict(zip(("subj_start", "subj_end", "obj_start", "obj_end"), edges, strict=True))
        spans = {name: min(at - name.endswith("end"), len(row["text"].split()) - 1) for name, at in spans.items()}
        converted.append({"token": row["text"].split(), "relation": row["relation"], **spans})
    target.write_text(
        json.dumps(
            [row for row in converted if row["subj_start"] <= row["subj_end"] < row["obj_start"] <= row["obj_end"]]
        )
    )


def test_reproduce_fills_its_tables_and_figures_over_two_sittings(relex, real_data, encoder, tmp_path, monkeypatch):
    for name, rows in (("train", 500), ("dev", 60), ("test", 60)):
        file = "TRAIN_FILE.TXT" if name == "train" else "TEST_FILE_FULL.TXT"
        write_as_tacred(real_data / "semeval" / file, tmp_path / f"{name}.json", rows)
    out = tmp_path / "out"
    settings = ["cluster.ray=false", "paper.seed_epochs=1", "paper.max_pool_steps=1", "T=0.3"]
    options = ["--encoder", encoder, "--seeds", 1, "--out", out, *(part for s in settings for part in ("--set", s))]

    _, first, _ = relex("reproduce", *options, "--semeval", real_data / "semeval", "--methods", "supervised")
    assert "| 100 (100) | 976 (976) | 1,829 (1,829) | 4,213 (4,212) |" in first
    (cell,) = read_json(out / "results.json")["cells"]
    assert f"| {100 * cell['test']['micro_f1']:.1f} (76.0) |" in first

    both = [*options, "--retacred", tmp_path, "--methods", "self_training,neg_partial,auto"]
    status, second, _ = relex("reproduce", *both)
    assert status == 0
    assert "## Re-TACRED" in second
    assert "(92.8)" in second
    cells = read_json(out / "results.json")["cells"]
    assert sorted(cell["rounds"][0]["max_candidates"] for cell in cells if cell["method"] == "neg_partial") == [
        *range(2, 10)
    ]
    assert "dev rows" not in next(cell["reason"] for cell in cells if cell["method"] == "auto")
    assert all((out / f"figure-{number}-re-tacred.png").read_bytes().startswith(b"\x89PNG") for number in (3, 4))

    monkeypatch.delattr("ray_relex.commands.reproduce.self_train")
    assert relex("reproduce", *both)[:2] == (0, second)
