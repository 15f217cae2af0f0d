"""A client that sends and hears the protocol's messages as they are."""

import contextlib
import json
import time

from websockets.sync.client import connect

from tickmind.policy.file import Baked


class Client:
    def __init__(self, socket, timeout_s=60):
        self.socket, self.heard, self._timeout_s = socket, [], timeout_s

    def send(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))

    def hear(self, type, timeout=None, **fields):
        """The first such message that has not been taken yet."""
        deadline = time.monotonic() + (timeout or self._timeout_s)
        while not (found := [m for m in self.heard if m | fields | {"type": type} == m]):
            self.heard.append(json.loads(self.socket.recv(max(deadline - time.monotonic(), 0))))
        self.heard.remove(found[0])
        return found[0]

    def define(self, decision):
        self.send("define", definition=Baked.blank(decision).decision)
        return self.hear("policy")["policy"]


@contextlib.contextmanager
def client(server, query="", **options):
    with connect(
        f"ws{server.url[4:]}/v1/ws{query}", **{"proxy": None, "max_size": None, "close_timeout": 0.1} | options
    ) as socket:
        yield Client(socket)
