"""The manual names only what exists. `slow/test_manual_runs.py` runs its commands."""

import re
import shlex

import pytest
import typer
from helpers import ROOT
from manual import PAGES, blocks

from ray_relex.cli.app import app
from ray_relex.config.loading import load_settings, parse_assignments


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_command_has_real_options_and_settings():
    lines = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "").splitlines()
    commands = [words for line in lines if (words := shlex.split(line, comments=True))]
    assert sum(words[0] == "relex" for words in commands) > 20
    for program, *words in commands:
        if program == "relex":
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            load_settings(None, parse_assignments(command.make_context("relex", words).params.get("assignments") or []))
        elif program == "python":
            source = (ROOT / words[0]).read_text()
            assert all(f'"{word}"' in source for word in words if word.startswith("--"))
