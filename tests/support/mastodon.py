"""A local stand-in for a Mastodon server: its timelines, and streaming on another port."""

import json
import math
import re
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import parse_qsl, unquote, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from support.website import Website

TOKEN = "s3cret-token"


class MastodonServer(Website):
    def __init__(self, clock=time.time):
        super().__init__(self._answer)
        self.clock = clock
        self.access = {}  # `timelines_access`, such as {"live_feeds": {"local": "disabled", ...}}.
        self.paged_at_s, self.paging_limit = [], math.inf  # Mastodon allows 300 in 15 minutes.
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
            "id": str((int((at_s or self.clock()) * 1000) << 16) + number),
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
                tag = dict(parse_qsl(urlsplit(reader.request.path).query)).get("tag")
                if not tag or event != "update" or f"#{tag}" in json.loads(payload)["content"].lower():
                    stream = ["hashtag", tag] if tag else ["public"]
                    reader.send(json.dumps({"stream": stream, "event": event, "payload": payload}))

    def hang_up(self):
        for reader in list(self.readers):
            reader.close()

    def _answer(self, path, headers):
        if path == "/api/v2/instance":
            configuration = {"urls": {"streaming": self.streaming_url}, "timelines_access": self.access}
            return 200, {}, json.dumps({"configuration": configuration}).encode()
        if self.needs_token and headers["Authorization"] != f"Bearer {TOKEN}":
            return 422, {}, b'{"error":"This method requires an authenticated user"}'
        query = dict(parse_qsl(urlsplit(path).query))
        limit = min(int(query.get("limit", 20)), 40)
        tag = unquote(urlsplit(path).path.partition("/timelines/tag/")[2])
        access = self.access.get("hashtag_feeds" if tag else "live_feeds", {})
        if access and all(level == "disabled" for level in access.values()):
            return 200, {}, b"[]"
        asked_for = [level for part, level in access.items() if part in query] or access.values()
        if set(asked_for) - {"public"} and headers["Authorization"] != f"Bearer {TOKEN}":
            return 422, {}, b'{"error":"This method requires an authenticated user"}'
        listed = (status for status in self.statuses if not tag or f"#{tag}" in status["content"].lower())
        ordered = sorted(listed, key=lambda status: int(status["id"]))
        if "min_id" in query:
            self.paged_at_s.append(self.clock())
            if sum(at_s > self.clock() - 900 for at_s in self.paged_at_s) > self.paging_limit:
                return 429, {}, b'{"error":"Too many requests"}'
            ordered = [status for status in ordered if int(status["id"]) > int(query["min_id"])][:limit]
        return 200, {}, json.dumps(ordered[::-1][:limit]).encode()

    def _admit(self, connection, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return connection.respond(401, "Invalid access token")
        known = re.fullmatch(r"/api/v1/streaming\?stream=(public|hashtag&tag=.+)", request.path)
        return None if known else connection.respond(404, "")

    def _hold(self, connection):
        self.readers.append(connection)
        with suppress(ConnectionClosed):
            connection.recv()
        self.readers.remove(connection)
