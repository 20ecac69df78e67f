"""A local stand-in for Bluesky's Jetstream, speaking both protocol versions."""

import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

DID = "did:plc:standin"
POSTS = "app.bsky.feed.post"
V2_NAME = "network.bsky.jetstream.subscribeEvents"
FILTERS = {1: "wantedCollections", 2: "collections"}


class Jetstream:
    """`with Jetstream() as server:`, then give `server.spec` to moodwire and call `server.post("text")`.

    Like the real one, it starts a reader that has no cursor at the live tip: call `wait_for_reader()` before
    posting, or pass `from_start=True`.
    """

    def __init__(self, version=2, *, from_start=False):
        self.version, self.from_start = version, from_start
        self.requests = []  # The query of each connection attempt.
        self.refusals = []  # (status, headers) for the next attempts.
        self.replay_from = None  # The number from which the next connection repeats, whatever its cursor.
        self.oldest = 1  # Events numbered below this have aged out.
        self._events = []  # (time_us, kind, frame). An event's number is its position, from 1.
        self._readers = {}  # Connection to how many events it will be sent before a hang-up, or None.
        self._changed = threading.Condition()
        self._server = serve(self._send, "127.0.0.1", 0, process_request=self._admit, compression=None)
        path = "subscribe" if version == 1 else f"xrpc/{V2_NAME}"
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/{path}"
        self.spec = f"bluesky:{self.url}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._server.shutdown()

    def post(self, text, *, at_s=None, written_s=None, did=DID):
        """Publish a post, and return its id. `at_s` is when the server saw it."""
        written = datetime.fromtimestamp(written_s or at_s or time.time(), UTC)
        record = {"$type": POSTS, "text": text, "createdAt": written.isoformat()}
        return self._commit("create", f"post{len(self._events) + 1}", at_s, did, record=record)

    def close_account(self, status, did=DID):
        self._publish("account", did, None, {"did": did, "active": False, "status": status})

    def resync(self, did=DID):
        """Version 2 follows this with all of the account's posts, as if they were new."""
        self._publish("sync", did, None, {"did": did, "rev": "3rev"})

    def delete(self, post_id):
        self._commit("delete", post_id.rpartition("/")[2], None, DID)

    def send_raw(self, frame):
        """Send a frame to those connected now, outside the numbered stream."""
        for connection in list(self._readers):
            connection.send(frame)

    def hang_up(self):
        """Close every connection, once it has been sent all that is published so far."""
        with self._changed:
            self._readers = dict.fromkeys(self._readers, len(self._events))
            self._changed.notify_all()

    def wait_for_reader(self, timeout_s=30):
        with self._changed:
            assert self._changed.wait_for(lambda: None in self._readers.values(), timeout_s), (
                "nobody connected"
            )

    def _commit(self, operation, rkey, at_s, did, **fields):
        commit = {"rev": "3rev", "operation": operation, "collection": POSTS, "rkey": rkey, **fields}
        self._publish("commit", did, at_s, commit)
        return f"at://{did}/{POSTS}/{rkey}"

    def _publish(self, kind, did, at_s, event):
        with self._changed:
            time_us = max(int((at_s or time.time()) * 1e6), self._events[-1][0] + 1 if self._events else 0)
            if self.version == 1:
                frame = {"did": did, "time_us": time_us, "kind": kind, kind: event}
            else:
                seen = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_us)
                fields = {"time": seen.strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
                fields |= event if kind == "commit" else {kind: event}
                frame = _message(kind, seq=len(self._events) + 1, did=did, **fields)
            self._events.append((time_us, kind, json.dumps(frame)))
            self._changed.notify_all()

    def _admit(self, connection, request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        self.requests.append(query)
        if self.refusals:
            status, headers = self.refusals.pop(0)
            response = connection.respond(status, "")
            response.headers.update(headers)
            return response
        if query.get(FILTERS[self.version]) != POSTS or FILTERS[3 - self.version] in query:
            return connection.respond(400, json.dumps({"error": "InvalidRequest"}))
        if self.version == 2 and int(query.get("cursor", self.oldest)) < self.oldest:
            return connection.respond(400, json.dumps({"error": "CursorTooOld"}))
        return None

    def _first_index(self, cursor):
        replay_from, self.replay_from = self.replay_from, None
        if replay_from:
            return replay_from - 1
        if cursor is None:
            return 0 if self.from_start else len(self._events)
        if int(cursor) >= 10**15:
            return sum(time_us < int(cursor) for time_us, *_ in self._events)
        return min(int(cursor) - 1, len(self._events))

    def _send(self, connection):
        query = dict(parse_qsl(urlsplit(connection.request.path).query))
        kinds = parse_qs(urlsplit(connection.request.path).query).get("kinds")
        with self._changed:
            sent = self._first_index(query.get("cursor"))
            self._readers[connection] = None
            self._changed.notify_all()
        with suppress(ConnectionClosed):
            if sent < self.oldest - 1 and self.version == 2:
                connection.send(json.dumps(_message("info", name="OutdatedCursor")))
            sent = max(sent, self.oldest - 1)
            while connection.close_code is None:
                with self._changed:
                    last = self._readers[connection]
                    due = self._events[sent:last]
                    if not due and last is not None:
                        break
                    self._changed.wait(0 if due else 0.1)
                for _, kind, frame in due:
                    if kind in (kinds or [kind]) and len(frame) <= int(
                        query.get("maxMessageSizeBytes", len(frame))
                    ):
                        connection.send(frame)
                sent += len(due)
        with self._changed:
            del self._readers[connection]


def _message(kind, **fields):
    return {"$type": "message", "payload": {"$type": f"{V2_NAME}#{kind}", **fields}}
