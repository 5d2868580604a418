"""The tests' side of `traps/sitecustomize.py`."""

import json
import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from hosts import until


class Traps:
    def __init__(self, folder):
        self._folder = folder
        self.environment = {"RELEX_TRAPS": str(folder), "PYTHONPATH": str(Path(__file__).with_name("traps"))}
        self.clear()

    def clear(self):
        for file in self._folder.iterdir():
            file.unlink()
        (self._folder / "written").touch()

    def set(self, action, pattern, count=1):
        (self._folder / "trap").write_text(json.dumps([action, count, pattern]))

    def sprung(self, process=None):
        """Waits for it, and returns the name of the host that it caught."""

        def host():
            found = (self._folder / "sprung").exists() and (self._folder / "sprung").read_text()
            assert found or (process and process.poll() is None), process and process.stdout.read()
            return found

        return until(host, 400, "the trap")

    def written(self, pattern):
        """How often each such file was written whole."""
        return Counter(path for path in (self._folder / "written").read_text().split() if re.search(pattern, path))


@contextmanager
def new_traps():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # Each host has a /tmp of its own.
        yield Traps(Path(folder))
