"""A scripted stand-in for a model's server, on loopback, that speaks both protocols and fails on request."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((time.monotonic(), self.body, self.headers))
        with contextlib.suppress(OSError):
            self.server.script(self)

    def say(self, text, *, is_cut=False):
        if self.path.endswith("/messages"):
            self.send(
                200,
                {
                    "stop_reason": "max_tokens" if is_cut else "end_turn",
                    "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}],
                    "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20},
                },
            )
        else:
            choice = {"message": {"content": text}, "finish_reason": "length" if is_cut else "stop"}
            self.send(200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}})

    def events(self, events):
        """Server-sent events with just that data."""
        self.close_connection = True
        self._begin(200, {"Connection": "close"})
        for data in events:
            self.wfile.write(f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode())

    def stream(self, pieces, *, finish=True):
        """As server-sent events, each piece as soon as the iterable gives it."""

        def event(**data):
            self.wfile.write(f"event: {data.get('type', 'message')}\ndata: {json.dumps(data)}\n\n".encode())

        self.close_connection, anthropic = True, self.path.endswith("/messages")
        self._begin(200, {"Connection": "close"})
        if anthropic:
            event(type="message_start", message={"usage": {"input_tokens": 100, "output_tokens": 1}})
        for piece in pieces:
            if anthropic:
                event(type="content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
            else:
                event(choices=[{"delta": {"content": piece}}])
        if finish and anthropic:
            event(type="message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 20})
            event(type="message_stop")
        elif finish:
            event(choices=[{"delta": {}, "finish_reason": "stop"}])
            event(choices=[], usage={"prompt_tokens": 100, "completion_tokens": 20})

    def send(self, status, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._begin(status, headers | {"Content_Length": len(content)})
        self.wfile.write(content)

    def never_end(self, status, chunk, pause_s):
        self._begin(status, {"Content_Length": 2**40})
        while not self.server.over.wait(pause_s):
            self.wfile.write(chunk)

    def hang_up(self):
        self.close_connection = True

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Type": "application/json"}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`script(exchange)` answers each request, and may be replaced at any time."""

    request_queue_size = 128

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.script, self.requests, self.over = script, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.over.set()
        self.shutdown()
        super().__exit__(*error)


def well(exchange):
    exchange.say('{"action": "left", "reason": "It is heading left."}')


def legal_actions(exchange):
    """For a batch of residents: each one's key, and the actions that the schema allows them."""
    body = exchange.body
    form = body["response_format"]["json_schema"] if "response_format" in body else body["output_config"]["format"]
    return {key: entry["properties"]["action"]["enum"] for key, entry in form["schema"]["properties"].items()}


BAD_REPLIES = {
    "illegal action": lambda x: x.say('{"action": "fly"}'),
    "cut short": lambda x: x.say('{"action": "le'),
    "refusal": lambda x: x.say("I cannot help with that."),
    "no choices": lambda x: x.send(200, {"choices": [], "content": []}),
}
SERVER_FAULTS = {
    "429": lambda x: x.send(429, {"error": "slow down"}),
    "500": lambda x: x.send(500, {"error": "oops"}),
    "503": lambda x: x.send(503, b"busy", Retry_After="soon"),
    "529": lambda x: x.send(529, {"error": "overloaded"}),
    "not JSON": lambda x: x.send(200, b"<html>Sign in</html>"),
    "hang-up": Exchange.hang_up,
    "trickle": lambda x: x.never_end(200, b" ", 0.05),
    "flood": lambda x: x.never_end(200, b" " * 65_536, 0),
    "flood of error": lambda x: x.never_end(500, b" " * 65_536, 0),
}
