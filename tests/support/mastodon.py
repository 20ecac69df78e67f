"""A local stand-in for a Mastodon server: the public timeline, and streaming on another port."""

import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from support.website import Website

TOKEN = "s3cret-token"


class MastodonServer(Website):
    def __init__(self):
        super().__init__(self._answer)
        self.statuses = []
        self.readers = []
        self.needs_token = False
        self._streaming = serve(self._hold, "127.0.0.1", 0, process_request=self._admit)
        self.streaming_url = f"ws://127.0.0.1:{self._streaming.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._streaming.serve_forever, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *_):
        self.hang_up()
        self._streaming.shutdown()
        super().__exit__()

    def post(self, text, *, at_s=None):
        """Publish a status. Its id says `at_s`, as Mastodon's do."""
        number = len(self.statuses) + 1
        status = {
            "id": str((int((at_s or time.time()) * 1000) << 16) + number),
            "uri": f"https://elsewhere.example/statuses/{number}",
            "created_at": datetime.now(UTC).isoformat(),
            "content": f"<p>{text}</p>",
            "spoiler_text": "",
            "reblog": None,
            "account": {"acct": "stand-in"},
        }
        self.statuses.append(status)
        self.announce("update", json.dumps(status))
        return status

    def announce(self, event, payload):
        for reader in list(self.readers):
            with suppress(ConnectionClosed):
                reader.send(json.dumps({"stream": ["public"], "event": event, "payload": payload}))

    def hang_up(self):
        for reader in list(self.readers):
            reader.close()

    def _answer(self, path, headers):
        if path == "/api/v2/instance":
            return (
                200,
                {},
                json.dumps({"configuration": {"urls": {"streaming": self.streaming_url}}}).encode(),
            )
        if self.needs_token and headers["Authorization"] != f"Bearer {TOKEN}":
            return 422, {}, b'{"error":"This method requires an authenticated user"}'
        query = dict(parse_qsl(urlsplit(path).query))
        limit = min(int(query.get("limit", 20)), 40)
        ordered = sorted(self.statuses, key=lambda status: int(status["id"]))
        if "min_id" in query:
            ordered = [status for status in ordered if int(status["id"]) > int(query["min_id"])][:limit]
        return 200, {}, json.dumps(ordered[::-1][:limit]).encode()

    def _admit(self, connection, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return connection.respond(401, "Invalid access token")
        return None if request.path == "/api/v1/streaming?stream=public" else connection.respond(404, "")

    def _hold(self, connection):
        self.readers.append(connection)
        with suppress(ConnectionClosed):
            connection.recv()
        self.readers.remove(connection)
