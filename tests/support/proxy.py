"""A TCP proxy in front of the tests' Redis that can lose the reply to a write."""

import socket
import socketserver
from contextlib import suppress
from threading import Event, Thread


class LossyProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, redis_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.redis_port, self.url = redis_port, f"redis://127.0.0.1:{self.server_address[1]}"
        self.armed, self.lost = Event(), Event()
        Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.has_posts = False
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.redis_port)) as redis:
            Thread(target=self.forward_requests, args=(redis,), daemon=True).start()
            while reply := redis.recv(1 << 16):
                if b"applied" in reply and self.has_posts and self.server.armed.is_set():
                    self.server.armed.clear()
                    self.server.lost.set()
                    return
                self.has_posts = False
                self.request.sendall(reply)

    def forward_requests(self, redis):
        with suppress(OSError):
            while request := self.request.recv(1 << 20):
                self.has_posts |= b"moodwire:bucket:" in request
                redis.sendall(request)
            redis.shutdown(socket.SHUT_RDWR)
