"""Local stand-ins for the services that notifications go to."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class Webhook(HTTPServer):
    """Keeps each JSON document that is posted to it, and answers with `reply`. Use it with `with`."""

    def __init__(self, reply=b"ok"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.messages, self.is_down, self.refusals = reply, [], False, 0
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.url = f"json://127.0.0.1:{self.server_port}/s3cret"
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.is_down:
            self.server.refusals += 1
        else:
            self.server.messages.append(json.loads(body))
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()
        self.wfile.write(self.server.reply)

    def log_message(self, *_):
        pass
