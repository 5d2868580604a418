"""The KubeRay job, and what it and `cluster.yaml` must agree on with the project.

RELEX_TEST_RAYJOB_CRD may name KubeRay's `ray-operator/config/crd/bases/ray.io_rayjobs.yaml`.
"""

import os
import re
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml
from helpers import ROOT
from typer.main import get_command

from ray_relex.cli.app import app

RAYJOB, CLUSTER = ROOT / "docs" / "rayjob.yaml", ROOT / "cluster.yaml"


@pytest.fixture
def job():
    return yaml.safe_load(RAYJOB.read_text())


def strict(schema):
    """A custom resource's schema does not itself refuse a field that it does not list."""
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return closed | {key: strict(value) for key, value in schema.items()}


def test_the_job_fits_kuberays_schema(job):
    if not (file := os.environ.get("RELEX_TEST_RAYJOB_CRD")):
        pytest.skip("RELEX_TEST_RAYJOB_CRD is not set")
    crd = yaml.safe_load(Path(file).read_text())["spec"]
    versions = {f"{crd['group']}/{one['name']}": one["schema"]["openAPIV3Schema"] for one in crd["versions"]}
    validator = jsonschema.Draft4Validator(strict(versions[job["apiVersion"]]))
    assert job["kind"] == crd["names"]["kind"]
    validator.validate(job)
    job["spec"]["rayClusterSpec"]["authOptions"] = {"mood": "token"}
    with pytest.raises(jsonschema.ValidationError, match="mood"):
        validator.validate(job)


def test_both_clusters_ask_for_a_token(job):
    assert job["spec"]["rayClusterSpec"]["authOptions"] == {"mode": "token"}
    assert yaml.safe_load(CLUSTER.read_text())["auth_mode"] == "token"


def test_the_job_grows_from_a_head_with_no_cpus(job):
    cluster = job["spec"]["rayClusterSpec"]
    (workers,) = cluster["workerGroupSpecs"]
    assert cluster["enableInTreeAutoscaling"] is True
    assert cluster["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
    assert workers["replicas"] == workers["minReplicas"] == 0 < workers["maxReplicas"]


def test_the_jobs_command_has_those_options(job):
    _, command, *words = shlex.split(job["spec"]["entrypoint"])
    options = {name for option in get_command(app).commands[command].params for name in option.opts}
    assert {word for word in words if word.startswith("--")} <= options


def test_the_versions_are_the_projects(job):
    assert f"ray=={job['spec']['rayClusterSpec']['rayVersion']}" in (ROOT / "constraints.txt").read_text().split()
    for file in (RAYJOB, CLUSTER):
        assert set(re.findall(r"(?i)python ?(3\.\d+)", file.read_text())) == {
            (ROOT / ".python-version").read_text().strip()
        }
