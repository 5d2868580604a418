"""The manual's commands, as written, but with the tiny encoder and a mock language model.

Those of the benchmarks page take hours.
"""

import csv
import os
import subprocess
import sys

import pytest
from chat_server import chat_server
from helpers import ROOT, entities, read_jsonl, records
from hosts import BIN
from manual import PAGES, blocks

pytestmark = pytest.mark.slow

STAND_INS = """
set -ex
trap 'kill $(jobs -p) 2> /dev/null || true; wait' EXIT
serving() { timeout 25 "$@" || [ $? = 124 ]; }
make() { command make --dry-run --directory "$CHECKOUT" "$@"; }  # `make test` is what runs this.
mlflow() { MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false serving mlflow "$@" --workers 1; }
ray() {
    case "$*" in
        start*) exec ray "$@" ;;
        *--labeled*) command ray "$@" --encoder "$TINY" ;;
        *) command ray "$@" ;;
    esac
}
relex() {
    case "$1 $2" in
        "train --definitions")
            command relex "${@/http:*v1/$JUDGE}" --encoder "$TINY" --set judge.questions=150 --set corpus.sample=600 ;;
        train* | distill*) command relex "$@" --encoder "$TINY" ;;
        tune*) command relex "$@" --encoder "$TINY" --trials 2 --folds 2 ;;
        reproduce*) command relex "$@" --encoder "$TINY" --seeds 1 --methods frozen ;;
        benchmark*) command relex "$@" --rows 20 --turns 1 --no-training ;;
        "crowd serve")
            serving relex "$@"
            command relex crowd export "$3" --what tasks --limit 20 --out tasks.jsonl
            python -c 'import json; print("id,worker,label")
for row in open("tasks.jsonl"): print(json.loads(row)["id"] + ",simulated,founded")' > votes.csv
            command relex crowd import "$3" votes.csv ;;
        *) command relex "$@" ;;
    esac
}
"""
ORDER = ["tutorial.md", "README.md", "definitions.md"]
ORDER += ["documents.md", "commands.md", "search.md", "crowd.md", "cluster.md"]


def write_csv(file, rows):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, files, real_data):
    """A checkout, with what the manual's reader brings."""
    folder = tmp_path_factory.mktemp("manual")
    subprocess.run(f"git ls-files -z | xargs -0 cp --parents -t {folder}", shell=True, check=True, cwd=ROOT)
    (folder / ".venv" / "bin").mkdir(parents=True)
    (folder / ".venv" / "bin" / "activate").touch()
    (folder / "semeval").symlink_to(real_data / "semeval")
    (folder / ".rayignore").write_text("semeval\n")
    rows, tests = records(files["unlabeled"]), records(files["test"]) + records(files["dev"])
    (folder / "documents").mkdir()
    (folder / "documents" / "news.txt").write_text("\n\n".join(row["text"] for row in rows + tests))
    write_csv(folder / "names.csv", [["name"], *([name] for name in sorted({n for r in rows for n in entities(r)}))])
    related = [(*entities(row), row["relation"]) for row in tests if row["relation"] in ("founded", "works_for")]
    write_csv(folder / "known.csv", [("head", "tail", "relation"), *related])
    (folder / "seeds.csv").write_text(blocks("tutorial.md", "csv")[0])
    with (folder / "seeds.csv").open("a", newline="") as seeds:
        kept = ("founded", "works_for", "no_relation")
        more = (row for row in read_jsonl(files["labeled"]) if row["relation"] in kept)
        csv.writer(seeds).writerows((row["text"], row["relation"]) for row in more)
    (folder / "meanings.csv").write_text(blocks("crowd.md", "csv")[0])
    (folder / "space.yaml").write_text(blocks("search.md", "yaml")[0])
    return folder


def test_every_page_with_commands_is_run():
    assert {page for page in PAGES if blocks(page, "sh")} == {*ORDER, "benchmarks.md"}


@pytest.mark.parametrize("page", ORDER)
def test_a_page_runs(folder, encoder, page):
    """Later pages use what the tutorial made, and write their own facts."""
    for file in folder.glob("facts.*"):
        file.unlink()
    if page in ("README.md", "definitions.md"):
        (folder / "definitions.csv").write_text(blocks(page, "csv")[0])
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "TINY": encoder, "CHECKOUT": str(ROOT)}
    commands = [["bash", "-c", STAND_INS + "".join(blocks(page, "sh"))]]
    with chat_server(lambda sentence, statement: statement.split()[2] in sentence) as judge:
        environment["JUDGE"] = judge.url
        for command in commands + [[sys.executable, "-c", block] for block in blocks(page, "python")]:
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200)
            assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
