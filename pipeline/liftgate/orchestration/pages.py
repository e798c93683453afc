"""Links from Dagster to the reports. A browser follows no link from a web page to a file, so the UI serves them."""

import os
from collections.abc import Iterable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import quote, unquote, urlsplit

import dagster as dg

from liftgate.design.project import Folder
from liftgate.report.html import INDEX, page_name

REPORTS_URL = "LIFTGATE_REPORTS_URL"


def page_links(folder: Folder, experiments: Iterable[str]) -> dict[str, dg.UrlMetadataValue]:
    base = (os.environ.get(REPORTS_URL) or folder.reports.as_uri()).rstrip("/")
    pages = INDEX, *map(page_name, experiments)
    return {f"reports/{page}": dg.MetadataValue.url(f"{base}/{quote(page)}") for page in pages}


def serve_pages(folder: Folder, host: str, port_file: Path) -> str:
    """Serve the reports until this process ends, and return their address.

    The port is that of the last start while it is free, so that the links in Dagster's history still open.
    """

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            pages = {f"/{path.name}": path for path in folder.reports.glob("*.html")}
            # Another site's script could otherwise read the pages, by pointing its own name at this machine.
            if self.headers.get("Host", "").partition(":")[0] not in (host, "localhost"):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif page := pages.get(unquote(urlsplit(self.path).path)):
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(page.read_bytes())
            else:
                self.send_error(HTTPStatus.NOT_FOUND, explain="There is no such page. The asset `reports` writes them")

        def log_message(self, *_: object) -> None:
            """Keep requests off the terminal."""

    try:
        server = ThreadingHTTPServer((host, int(port_file.read_text())), Pages)
    except (OSError, ValueError):
        server = ThreadingHTTPServer((host, 0), Pages)
    port_file.write_text(str(server.server_port))
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{host}:{server.server_port}"
