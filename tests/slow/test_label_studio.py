"""A campaign's tasks in a real Label Studio, and its annotations back in the campaign."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from browsers import chromium, needs_chromium
from campaigns import LABELS, item_in, make_campaign
from playwright.sync_api import expect
from servers import free_port, running

from ray_relex.crowd.exchange import vote_rows

pytestmark = [pytest.mark.slow, needs_chromium]
USER, PASSWORD, TOKEN = "simulated@example.org", "only-for-this-test", "0123456789abcdef"
OFFLINE = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}


def runs(python):
    return python and subprocess.run([python, "-V"], capture_output=True).returncode == 0


@pytest.fixture
def environment(tmp_path):
    """Label Studio holds numpy at a release with no build for Python 3.14, so an older Python spares compiling it."""
    if os.environ.get("RELEX_TEST_LABEL_STUDIO"):
        return Path(os.environ["RELEX_TEST_LABEL_STUDIO"])
    names = ("python3.13", "python3.12", "python3.11")
    found = (shutil.which(name, path=folder) for name in names for folder in os.get_exec_path())
    subprocess.run(
        [next(filter(runs, found), sys.executable), "-m", "venv", "--without-pip", tmp_path / "env"], check=True
    )
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env" / "bin" / "python", "install", "--quiet"]
    subprocess.run([*pip, "--no-compile", "label-studio==1.23.2"], check=True, env=os.environ | {"PYTHONPATH": ""})
    return tmp_path / "env"


@pytest.fixture
def studio(environment, tmp_path):
    address = f"http://127.0.0.1:{(port := free_port())}"
    command = f"start --no-browser --internal-host 127.0.0.1 --port {port} --data-dir data --enable-legacy-api-token"
    account = f"--username {USER} --password {PASSWORD} --user-token {TOKEN}"
    program = [environment / "bin" / "label-studio", *command.split(), *account.split()]
    with (
        running(program, f"{address}/health/", tmp_path, PYTHONPATH="", **OFFLINE),
        httpx.Client(
            base_url=address, headers={"Authorization": f"Token {TOKEN}"}, trust_env=False, timeout=120
        ) as api,
    ):
        yield api


def label_in_chromium(address, project):
    """The first task, as an annotator gets it. Returns the marked words, and the sentence."""
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.route(re.compile("heidi-tips"), lambda route: route.abort())  # The server would fetch these from outside.
        page.goto(f"{address}user/login/?next=/projects/{project}/data?labeling=1")
        page.fill("#email", USER)
        page.fill("#password", PASSWORD)
        page.keyboard.press("Enter")
        marks = page.locator(".htx-highlight")
        expect(marks).to_have_count(2, timeout=120_000)
        found = marks.all_text_contents(), page.locator(".lsf-htx-richtext").text_content()
        page.get_by_text("leads").first.click()
        with page.expect_response(
            lambda response: "/annotations" in response.url and response.request.method == "POST"
        ):
            page.get_by_role("button", name="Submit").first.click()
    return found


def test_tasks_go_to_label_studio_and_its_annotations_come_back(studio, relex, tmp_path):
    store = make_campaign(campaign := tmp_path / "campaign", size=30, opening="🙂 ")
    relex("crowd", "export", campaign, "--what", "label-studio-config", "--out", tmp_path / "config.xml")
    relex("crowd", "export", campaign, "--what", "label-studio", "--limit", 5, "--out", tmp_path / "tasks.json")
    made = studio.post("/api/projects/", json={"title": "relex", "label_config": (tmp_path / "config.xml").read_text()})
    project = made.raise_for_status().json()["id"]
    upload = {"tasks.json": ("tasks.json", (tmp_path / "tasks.json").read_bytes())}
    loaded = studio.post(f"/api/projects/{project}/import", files=upload).raise_for_status().json()
    assert (loaded["task_count"], loaded["prediction_count"]) == (5, 5)

    marked, sentence = label_in_chromium(studio.base_url.join("/"), project)
    assert (marked, "<b>" in sentence) == (["Ada", "Acme"], True)
    expected = {f"r{item_in(sentence)}": "leads"}
    waiting = [task for task in studio.get(f"/api/projects/{project}/tasks/").json() if not task["is_labeled"]]
    for task, choice in zip(waiting, [*LABELS.names[::2], "not_sure", None], strict=True):
        result = [{"from_name": "relation", "to_name": "text", "type": "choices", "value": {"choices": [choice]}}]
        annotation = {"result": result} if choice else {"result": [], "was_cancelled": True}
        studio.post(f"/api/tasks/{task['id']}/annotations/", json=annotation).raise_for_status()
        expected |= {task["data"]["item"]: choice} if choice else {}

    exported = studio.get(f"/api/projects/{project}/export", params={"exportType": "JSON"}).raise_for_status()
    (tmp_path / "export.json").write_bytes(exported.content)
    assert "Imported 4 votes" in relex("crowd", "import", campaign, tmp_path / "export.json")[1]
    assert {row["id"]: row["label"] for row in vote_rows(store)} == expected
