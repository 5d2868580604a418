"""Installed in a new environment, away from the checkout."""

import os
import subprocess
import sys
from functools import partial

import pytest
from helpers import ROOT, read_json

pytestmark = pytest.mark.slow


def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    """The second install replaces the first, and keeps its dependencies. Both are of the last commit."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run = partial(subprocess.run, check=True, cwd=tmp_path, env=environment)
    run([sys.executable, "-m", "venv", "env"])
    run(["git", "clone", "--quiet", ROOT, "clone"])
    run(["env/bin/pip", "wheel", "--quiet", "--no-deps", "./clone"])
    (wheel,) = tmp_path.glob("*.whl")
    for name, source in (("wheel", wheel), ("git", f"git+file://{ROOT}")):
        run(["env/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", source])
        run(["env/bin/relex", "demo", "--out", name])
        assert read_json(tmp_path / name / "metrics.json")["scores"]["student"]["test"]["micro_f1"] > 0.8
        run(["env/bin/pip", "uninstall", "--quiet", "--yes", "ray-relex"])
        assert not (tmp_path / "env" / "bin" / "relex").exists()
