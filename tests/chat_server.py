"""A mock of an OpenAI-compatible server, on loopback."""

import json
import math
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ray_relex.judges.chat import PROBE
from ray_relex.judges.protocol import Question


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def question(self):
        return Question(**json.loads(self.body["messages"][-1]["content"]))


@dataclass
class Reply:
    """A body that is not text is sent as JSON. With no status, the connection is dropped."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)


def token(text, chances=None):
    """`chances` has the probability of this token, and of those that the model could have chosen."""
    top = [{"token": name, "logprob": math.log(chance)} for name, chance in (chances or {text: 1}).items()]
    return next(entry for entry in top if entry["token"] == text) | {"top_logprobs": top}


def completion(content, tokens=None, ending="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}, "finish_reason": ending}
    return Reply(200, {"object": "chat.completion", "choices": [choice | {"logprobs": tokens and {"content": tokens}}]})


def failure(status, message, headers=None):
    return Reply(status, {"error": {"message": message}}, headers or {})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        reply = self.server.intercept(request) or self.server.answer(request)
        if reply.status is None:
            return
        plain = isinstance(reply.body, str)
        content = (reply.body if plain else json.dumps(reply.body)).encode()
        headers = {"Content-Type": "text/html" if plain else "application/json", "Content-Length": len(content)}
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in (headers | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, decide, intercept):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.decide, self.intercept, self.requests = decide, intercept, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def questions(self):
        """Those that were asked, without the judge's own test question."""
        return [request.question for request in self.requests if request.question != PROBE]

    def answer(self, request):
        if request.path != "/v1/chat/completions":
            return failure(404, "Not Found")
        answer, other = ("yes", "no") if request.question == PROBE or self.decide(*request.question) else ("no", "yes")
        tokens = [token('{"answer": "'), token(answer, {answer: 0.99, other: 0.01}), token('"}')]
        return completion(json.dumps({"answer": answer}), tokens if request.body.get("logprobs") else None)


@contextmanager
def chat_server(decide, intercept=lambda request: None):
    """Answers `decide(sentence, statement)` at odds of 99 to 1, unless `intercept(request)` gives a `Reply`.

    The server has its `url`, and the `requests` and `questions` so far.
    """
    with _Server(decide, intercept) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
