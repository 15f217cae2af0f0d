"""The routes, as an ASGI application."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import Lifespan
from starlette.websockets import WebSocket, WebSocketDisconnect

from tickmind.server import openapi
from tickmind.server.access import AccessControl
from tickmind.server.hub import Hub
from tickmind.server.limits import MAX_UNREAD_BYTES, Refusal, check_size
from tickmind.server.messages import REQUESTS, decode
from tickmind.server.session import Session, find

_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def application(hub: Hub, access: AccessControl, lifespan: Lifespan[Starlette]) -> Starlette:
    def route(path: str, method: str, result: Callable[[bytes], object]) -> Route:
        async def endpoint(request: Request) -> Response:
            hub.counts["requests"] += 1
            access.check(request, time.monotonic())
            return _json(result(await _body(request)))

        return Route(path, endpoint, methods=[method])

    def decide(body: bytes) -> object:
        request = decode(REQUESTS, body)
        return hub.mind.decide(find(hub.decisions, request.decision), request.state, allowed=request.allowed)

    async def converse(socket: WebSocket) -> None:
        access.check(socket, time.monotonic())
        # In the query, which an older server ignores. It would refuse a new field in a message.
        knows_rules = socket.query_params.get("policy", "1") != "1"
        session = hub.join((news := asyncio.Event()).set, is_guest=access.has_token, knows_rules=knows_rules)
        try:
            await socket.accept()
            await _first_of(_read(socket, session), _write(socket, session, news))
        finally:
            hub.counts["too_slow"] += session.unread_bytes > MAX_UNREAD_BYTES
            hub.leave(session)

    async def refuse(_: HTTPConnection, error: Exception) -> Response:
        hub.counts["refused"] += 1
        if isinstance(error, HTTPException):
            error = Refusal(error.status_code, f"{error.detail}; /openapi.json lists the routes")
        status = error.status if isinstance(error, Refusal) else 400
        return _json(openapi.Refused(status, str(error)), status)

    routes = [
        route("/v1/decide", "POST", decide),
        route("/v1/stats", "GET", lambda _: hub.stats()),
        route("/healthz", "GET", lambda _: hub.health()),
        route("/openapi.json", "GET", lambda _: openapi.document(hub.version)),
        WebSocketRoute("/v1/ws", converse),
    ]
    handlers = dict.fromkeys((Refusal, HTTPException, ClientDisconnect), refuse)
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)


async def _body(request: Request) -> bytes:
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        check_size(len(body) + len(chunk))
        body += chunk
    return bytes(body)


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, _ADVICE.get(status), "application/json")


async def _read(socket: WebSocket, session: Session) -> None:
    while session.unread_bytes <= MAX_UNREAD_BYTES and (event := await socket.receive())["type"] == "websocket.receive":
        session.receive(event.get("bytes") or (event.get("text") or "").encode(), time.monotonic())
        await asyncio.sleep(0)  # or a client that sends without pause would have the loop to itself


async def _write(socket: WebSocket, session: Session, news: asyncio.Event) -> None:
    with contextlib.suppress(WebSocketDisconnect):
        while True:
            news.clear()
            while session.outbox:
                await socket.send_text(session.next_frame().decode())
            await news.wait()


async def _first_of(*jobs: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()
