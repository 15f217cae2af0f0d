"""A client that sends and hears the protocol's messages as they are."""

import contextlib
import json
from types import SimpleNamespace

from websockets.sync.client import connect

from tickmind.policy.file import Baked


@contextlib.contextmanager
def client(server, query="", **options):
    with connect(
        f"ws{server.url[4:]}/v1/ws{query}", **{"proxy": None, "max_size": None, "close_timeout": 0.1} | options
    ) as socket:
        heard = []

        def send(type, **fields):
            socket.send(json.dumps({"type": type, **fields}))

        def hear(type, timeout=60, **fields):
            """The first such message that has not been taken yet."""
            while not (found := [m for m in heard if m | fields | {"type": type} == m]):
                heard.append(json.loads(socket.recv(timeout)))
            heard.remove(found[0])
            return found[0]

        def define(decision):
            send("define", definition=Baked.blank(decision).decision)
            return hear("policy")["policy"]

        yield SimpleNamespace(socket=socket, send=send, hear=hear, define=define, heard=heard)
