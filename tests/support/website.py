"""A local web server whose answers a test decides: a stand-in for a news site or a REST API."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Website:
    """`answer(path, headers)` returns (status, headers, body). `scripted` answers are given first."""

    def __init__(self, answer):
        self.requests = []  # (path, headers)
        self.bodies = []  # Of POST requests.
        self.scripted = []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append((self.path, self.headers))
                status, headers, body = (
                    site.scripted.pop(0) if site.scripted else answer(self.path, self.headers)
                )
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                with suppress(ConnectionError):
                    self.end_headers()
                    self.wfile.write(body)

            def do_POST(self):
                site.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.do_GET()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
