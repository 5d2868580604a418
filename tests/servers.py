"""Other programs' servers, and an HTTPS proxy, all on loopback."""

import http.client
import os
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, health, folder, **environment):
    """The block begins when the address `health` answers, and the program ends with it, as do its children."""
    with (folder / "server.log").open("w") as log:
        given = {"cwd": folder, "env": os.environ | environment, "stdout": log, "stderr": log}
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **given)
    try:
        deadline = time.monotonic() + 600
        while not _answers(health):
            assert server.poll() is None and time.monotonic() < deadline, (folder / "server.log").read_text()[-3000:]
            time.sleep(0.5)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(address):
    with suppress(httpx.TransportError):
        return httpx.get(address, trust_env=False, verify=False).is_success


@contextmanager
def https_proxy(port, folder):
    """Its address. Like a proxy that nobody has configured, it tells the app neither its own name nor its scheme."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            app = http.client.HTTPConnection("127.0.0.1", port)
            app.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k.lower() != "host"})
            response = app.getresponse()
            self.send_response_only(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response.read())
            app.close()

        do_GET = do_POST = forward

    key = folder / "proxy.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
