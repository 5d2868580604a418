"""Campaigns with a made-up model, their server, and simulated annotators that talk to it."""

import html
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import numpy as np

from ray_relex.config.settings import Crowd
from ray_relex.crowd import items, people
from ray_relex.crowd.store import FILE_NAME, Facts, Store
from ray_relex.data.labels import Labels

LABELS = Labels(("founded", "leads", "none"), ("none",))
DEFINITIONS = ["HEAD started TAIL.", "HEAD runs TAIL.", "HEAD did neither to TAIL."]


def make_campaign(folder, size=300, **settings):
    """Item n has the label n % 3, the model is right about it, and is surer of later items."""
    folder.mkdir(parents=True, exist_ok=True)
    store = Store.create(folder / FILE_NAME, Facts(LABELS, DEFINITIONS, Crowd(**settings), 1, {}), people.new_token())
    offsets = {"head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}
    items.add_pool(store, ({"id": f"r{n}", "text": f"Ada and Acme <b>#{n}</b>", **offsets} for n in range(size)))
    items.assign(store, opinions(size), LABELS.negative, 0)
    return store


def opinions(size):
    sure = np.linspace(0.4, 0.99, size)[:, None]
    return np.where(np.eye(3)[np.arange(size) % 3], sure, (1 - sure) / 2)


@contextmanager
def served(folder, port=0):
    """The server's process, its address, and the owner's link."""
    command = [sys.executable, "-m", "ray_relex", "crowd", "serve", str(folder), "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            owner = server.stdout.readline().split()[-1]
            yield server, owner.split("/owner/")[0], owner
        finally:
            server.kill()


class Simulated:
    """Knows every answer. A request that fails is sent again, as a person would reload; so is every fifth vote."""

    def __init__(self, link, pause=lambda: 0):
        self.link, self.pause, self.acknowledged, self.seconds = link, pause, {}, []
        self.client = httpx.Client(trust_env=False, verify=False, timeout=60)

    def request(self, method, address, **form):
        for _ in range(600):
            try:
                response = self.client.request(method, address, data=form or None)
                assert response.status_code in (200, 303), response.text
                return response.text
            except httpx.TransportError:
                time.sleep(0.2)
        raise TimeoutError(address)

    def work(self, answers):
        page = self.request("GET", self.link)
        while len(self.acknowledged) < answers and "Nothing is waiting" not in page:
            time.sleep(self.pause())
            started, task = time.perf_counter(), re.search(r'name="task" value="(\d+)"', page)[1]
            if "/answer" in page:
                item = int(re.search(r"#(\d+)<", html.unescape(page))[1])
                self.request("POST", f"{self.link}/answer", task=task, label=item % 3)
                self.acknowledged[int(task)] = item % 3
            else:
                self.request("POST", self.link + ("/examples" if "Worked examples" in page else "/definitions"), task=0)
            page = self.request("GET", self.link)
            self.seconds.append(time.perf_counter() - started)
            if self.acknowledged and len(self.acknowledged) % 5 == 0:
                self.request("POST", f"{self.link}/answer", task=task, label=(item + 1) % 3)
        self.client.close()
