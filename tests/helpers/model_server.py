"""An OpenAI-compatible endpoint on 127.0.0.1 whose replies a test scripts."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    status: int
    body: str = "{}"
    headers: dict = field(default_factory=dict)


@contextmanager
def model_server(reply):
    """`reply(request)` gives the assistant's text, or a Raw response. The server keeps its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request |= {"key": self.headers["Authorization"], "user": request.get("messages", [{}])[-1].get("content")}
            server.requests.append(request)
            if not isinstance(given := reply(request), Raw):
                choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": given}}
                usage = {"prompt_tokens": 1000, "completion_tokens": 100}
                given = Raw(200, json.dumps({"model": request["model"], "choices": [choice], "usage": usage}))
            with suppress(OSError):
                self.send_response(given.status)
                for name, value in ({"Content-Type": "application/json"} | given.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(given.body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
