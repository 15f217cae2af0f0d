"""The server's life: its socket, its clock and its end."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator, Callable

import psutil
import uvicorn
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.http11 import Request

from tickmind.errors import DefinitionError
from tickmind.server.access import AccessControl, is_loopback
from tickmind.server.app import application
from tickmind.server.hub import Hub
from tickmind.server.limits import MAX_MESSAGE_BYTES

_TICK_S, _IDLE_TICK_S = 0.004, 0.015  # an answer waits for the next tick, so that is a small part of a frame
_PARENT_EVERY_S = 0.25
_PING_S = 15.0


class _WebSocketProtocol(WebSocketsSansIOProtocol):
    """Ignores offers of subprotocols. We have none, and websockets refuses the empty offer that Unreal may send."""

    def handle_connect(self, event: Request) -> None:
        with contextlib.suppress(KeyError):
            del event.headers["Sec-WebSocket-Protocol"]
        super().handle_connect(event)


def listen(host: str, port: int, token: str | None) -> tuple[socket.socket, str]:
    """The socket, and its URL."""
    if not (token or is_loopback(host)):
        raise DefinitionError(f"others could reach {host}, so the server needs a token; set TICKMIND_TOKEN")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DefinitionError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def watch(pid: int) -> Callable[[], bool]:
    """Whether that process still lives."""
    try:
        process = psutil.Process(pid)
    except psutil.NoSuchProcess:
        raise DefinitionError(f"there is no process {pid} to be the parent") from None

    def lives() -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            # Windows has no zombies, and there status() scans every process.
            return process.is_running() and (psutil.WINDOWS or process.status() != psutil.STATUS_ZOMBIE)
        return False

    return lives


def run(hub: Hub, listener: socket.socket, token: str | None, is_needed: Callable[[], bool]) -> None:
    """Blocks until a signal comes or the server is not needed, and closes the mind."""

    async def keep_time() -> None:
        due_s = 0.0
        try:
            while (now_s := time.monotonic()) < due_s or is_needed():
                due_s = due_s if now_s < due_s else now_s + _PARENT_EVERY_S
                hub.tick(now_s)
                await asyncio.sleep(_IDLE_TICK_S if hub.is_idle else _TICK_S)
        finally:
            server.should_exit = True

    @contextlib.asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        with hub.mind:  # here, since uvicorn ends the process with the signal that stopped it
            clock = asyncio.create_task(keep_time())
            yield
            if not clock.cancel():
                clock.result()

    config = uvicorn.Config(
        application(hub, AccessControl(token, hub.max_rate), lifespan),
        ws=_WebSocketProtocol,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ws_ping_interval=_PING_S,
        ws_ping_timeout=_PING_S,
        proxy_headers=False,
        access_log=False,
        log_config=None,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    server.run([listener])
