"""The HTTP routes in OpenAPI, with schemas taken from the types that the server uses."""

from typing import Any

import msgspec

from tickmind.decision.answer import Answer
from tickmind.server.messages import DecideRequest


class Refused(msgspec.Struct):
    status: int
    message: str


def document(version: str) -> dict[str, Any]:
    (request, answer, refused), schemas = msgspec.json.schema_components(
        [DecideRequest, Answer, Refused], ref_template="#/components/schemas/{name}"
    )

    def content(schema: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    def operation(name: str, summary: str, result: dict[str, Any]) -> dict[str, Any]:
        responses = {
            "200": {"description": summary, **content(result)},
            "4XX": {"description": "A refusal that names its cause.", **content(refused)},
        }
        return {"operationId": name, "summary": summary, "responses": responses}

    decide = operation("decide", "The answer that is to be had right now.", answer)
    others = "All else goes over the WebSocket /v1/ws. A client that applies rules itself opens /v1/ws?policy=2."
    return {
        "openapi": "3.1.0",
        "info": {"title": "tickmind", "version": version, "description": others},
        "paths": {
            "/v1/decide": {"post": decide | {"requestBody": {"required": True, **content(request)}}},
            "/v1/stats": {"get": operation("stats", "Counts since the start.", {"type": "object"})},
            "/healthz": {"get": operation("health", "The server is up, and its model's status.", {"type": "object"})},
        },
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{}, {"token": []}],
    }
