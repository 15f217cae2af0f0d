"""The native library through its four C functions, as a client that sends and hears the protocol's messages."""

import ctypes
import json
import time
from functools import cache


@cache
def functions(path):
    library = ctypes.CDLL(str(path))
    library.tickmind_open.argtypes, library.tickmind_open.restype = [ctypes.c_char_p], ctypes.c_void_p
    library.tickmind_send.argtypes, library.tickmind_send.restype = [ctypes.c_void_p, ctypes.c_char_p], None
    library.tickmind_poll.argtypes, library.tickmind_poll.restype = [ctypes.c_void_p], ctypes.c_char_p
    library.tickmind_close.argtypes, library.tickmind_close.restype = [ctypes.c_void_p], None
    return library


class Connection:
    """It has the methods of a WebSocket that `clients.wire` uses."""

    def __init__(self, path, options):
        self._library = functions(path)
        self._host = self._library.tickmind_open(options if isinstance(options, bytes) else _encoded(options))

    def send(self, message):
        self._library.tickmind_send(self._host, message.encode() if isinstance(message, str) else message)

    def recv(self, timeout):
        deadline = time.monotonic() + timeout
        while (message := self._library.tickmind_poll(self._host)) is None:
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(0.002)
        return message.decode()

    def close(self):
        self._library.tickmind_close(self._host)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _encoded(options):
    return json.dumps(options, default=str).encode()
