"""Campaigns with a made-up model, their server, and simulated annotators that go through its pages."""

import html
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import uvicorn

from ray_relex.config.settings import Crowd
from ray_relex.crowd import items, people
from ray_relex.crowd.imports import import_votes
from ray_relex.crowd.session import AnnotatorSession
from ray_relex.crowd.store import FILE_NAME, NOT_SURE, Facts, Store
from ray_relex.crowd.web import make_app
from ray_relex.data.labels import Labels
from ray_relex.storage import Location

LABELS = Labels(("founded", "leads", "none"), ("none",))
DEFINITIONS = ["HEAD started TAIL.", "HEAD runs TAIL.", "HEAD did neither to TAIL."]
ENDS = ("All done", "Nothing is waiting", "Paused", "The quiz is not ready")


def make_campaign(folder, size=300, model=None, labels=LABELS, definitions=DEFINITIONS, opening="", **settings):
    """Unless the `model`'s probabilities are given, it gives item n the label n % 3, and is surer of later items."""
    folder.mkdir(parents=True, exist_ok=True)
    store = Store.create(folder / FILE_NAME, Facts(labels, definitions, Crowd(**settings), 1, {}), people.new_token())
    model = opinions(size) if model is None else np.asarray(model)
    places = {"head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}
    offsets = {name: len(opening) + at for name, at in places.items()}
    texts = (f"{opening}Ada and Acme <b>#{n}</b>" for n in range(len(model)))
    items.add_pool(store, ({"id": f"r{n}", "text": text, **offsets} for n, text in enumerate(texts)))
    items.assign_first(store, model)
    return store


def opinions(size):
    sure = np.linspace(0.4, 0.99, size)[:, None]
    return np.where(np.eye(3)[np.arange(size) % 3], sure, (1 - sure) / 2)


def item_in(sentence):
    return int(re.search(r"#(\d+)<", html.unescape(sentence))[1])


class Annotator:
    """Acts on its session, with no page between. It starts at the quiz."""

    def __init__(self, store, name):
        self.store, self.token = store, people.invite(store, name)
        self.do("go_on", "definitions")
        self.do("go_on", "examples")

    @contextmanager
    def session(self):
        with self.store.writing() as database:
            yield AnnotatorSession.of(database, self.store.facts, self.token)

    def do(self, action, *arguments):
        with self.session() as session:
            return getattr(session, action)(*arguments)

    def answer(self, count=1, off_by=0, dispute=False, label=None):
        """With the `label`, or `off_by` from the made-up model's, where None is not sure. Returns the last task."""
        for _ in range(count):
            task = self.do("step").task
            usual = NOT_SURE if off_by is None else (task.item + off_by) % 3
            self.do("answer", task.id, answer := usual if label is None else label)
            if task.key is not None and answer not in (task.key, NOT_SURE):
                self.do("dispute", task.item) if dispute else self.do("go_on", "correction", task.id)
        return task


def passed(store, *names):
    annotators = [Annotator(store, name) for name in names]
    for annotator in annotators:
        annotator.answer(store.facts.settings.questions)
    return annotators


def import_rows(store, votes):
    """Each vote is an item's number, a worker, and a number that gives the label as it does the made-up model's."""
    file = store.file.with_name("votes.csv")
    file.write_text("id,worker,label\n" + "".join(f"r{n},{who},{LABELS.names[said % 3]}\n" for n, who, said in votes))
    return import_votes(store, Location.of(file))


@contextmanager
def serving(store):
    """The app's address. It runs in a thread, which starts much sooner than `served`."""
    server = uvicorn.Server(uvicorn.Config(make_app(store), log_level="warning", timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        thread.submit(server.run, [listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True


@contextmanager
def served(folder, port=0, *options):
    """The server's process, its address, and the owner's link."""
    command = [sys.executable, "-m", "ray_relex", "crowd", "serve", str(folder), "--port", str(port), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            owner = server.stdout.readline().split()[-1]
            yield server, owner.split("/owner/")[0], owner
        finally:
            server.kill()


class Simulated:
    """Sees only the pages. `decide` takes a sentence's HTML and gives a label, by default the made-up model's.

    It retakes a failed quiz, and disputes a correction if `disputes` says so of the sentence and its own answer.
    `acknowledged` has each task's answer. A request that fails is sent again, as a person would reload.
    """

    def __init__(self, link, client=None, decide=lambda sentence: item_in(sentence) % 3, disputes=lambda *_: False):
        self.link, self.decide, self.disputes, self.acknowledged = link, decide, disputes, {}
        self.client = client or httpx.Client(trust_env=False, verify=False, timeout=60, follow_redirects=True)
        self.page = ""

    @property
    def title(self):
        return re.search(r"<h1>(.*?)</h1>", self.page)[1]

    def look(self):
        self._request("GET", self.link)
        return self

    def send(self, action, **form):
        self._request("POST", f"{self.link}/{action}", form)

    def act(self):
        """Do what the page asks. Returns false if it asks nothing."""
        if self.title in ENDS or "last attempt" in self.page:
            self.look()
            return not (self.title in ENDS or "last attempt" in self.page)
        action, task = re.search(r'action="[^"]*/(\w+)"[^>]*><input [^>]*name="task" value="(\d+)"', self.page).groups()
        sentence = re.search(r'<p class="sentence"[^>]*>(.*?)</p>', self.page, re.DOTALL)
        if action == "answer":
            label = int(self.decide(sentence[1]))
            self.send(action, task=task, label=label)
            self.acknowledged[int(task)] = label
        elif action == "correction" and self.disputes(sentence[1], self.acknowledged[int(task)]):
            self.send("dispute", item=re.findall(r'name="item" value="(-?\d+)"', self.page)[-1])
        else:
            self.send(action, task=task)
        return True

    def _request(self, method, address, form=None):
        for _ in range(600):
            try:
                response = self.client.request(method, address, data=form)
            except httpx.TransportError:
                time.sleep(0.2)
            else:
                assert response.status_code == 200, response.text
                self.page = response.text
                return
        raise TimeoutError(address)


def work_in_turns(crowd, answers=-1):
    """Each acts in turn, until they have given that many answers after their quizzes, or none has anything to do."""
    acted = [one.look() for one in crowd]
    while any(acted):
        acted = []
        for one in crowd:
            answers -= one.title == "Annotate"
            acted.append(one.act())
            if answers == 0:
                return
