"""Stands in for the model that rewrites prompts, so that the example needs no key: scripted_rewriter.py PORT."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

REWRITE = {
    "rationale": "Every failure is rounded.",
    "prompt": "Convert the amount. Give only dollars, with two decimals.",
}


class Rewriter(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": json.dumps(REWRITE)}}]}).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Rewriter).serve_forever()
