"""Loaded into every Python under test. It lists each file that the product writes, and can break one write.

A file `trap` in the folder that RELEX_TRAPS names holds an action, a count and a pattern. The process that comes to
write the count-th file of that pattern writes a part of it, and then dies or hangs.
"""

import json
import os
import re
import signal
import socket
import sys
import time
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path

FOLDER = Path(os.environ["RELEX_TRAPS"])


def spring(path, stream):
    with suppress(FileNotFoundError):
        action, count, pattern = json.loads((FOLDER / "trap").read_text())
        if re.search(pattern, path) and len(re.findall(pattern, (FOLDER / "written").read_text())) + 1 >= count:
            (FOLDER / "trap").rename(FOLDER / "taken")  # Only one process can.
            stream.write(b"the first part")
            stream.close()
            (FOLDER / "sprung").write_text(socket.gethostname())
            if action == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(600)


def watch(storage):
    create = storage.Location.create

    @contextmanager
    def watched(file):
        with create(file) as stream:
            spring(file.path, stream)
            yield stream
        with (FOLDER / "written").open("a") as written:
            written.write(file.path + "\n")

    storage.Location.create = watched


class Finder:
    def find_spec(self, name, path, target=None):
        if name != "ray_relex.storage":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), watch(module))
        return spec


sys.meta_path.insert(0, Finder())
