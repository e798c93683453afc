"""The server of `liftgate review`. It answers only its own pages, in a browser on this machine."""

import socket
from collections.abc import Awaitable, Callable

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.review.pages import Review

HEADERS = {
    # What `forget` erases must not live on in a browser's cache.
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_own(request: Request) -> bool:
    """Another site can send a browser here, even under its own name. These headers it cannot choose."""
    headers, host = request.headers, request.headers.get("host", "")
    origin = headers.get("origin", f"http://{host}" if request.method in ("GET", "HEAD") else None)
    return (
        host.partition(":")[0] in ("127.0.0.1", "localhost")
        and origin == f"http://{host}"
        and headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    )


async def _guarded(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    refusal = "Liftgate answers only its own pages. Paste the address that `liftgate review` printed."
    response = await answer(request) if is_own(request) else PlainTextResponse(refusal, 403)
    response.headers.update(HEADERS)
    return response


def serve(folder: Folder, name: str | None, listener: socket.socket) -> None:
    """Until the process is told to stop."""
    review = Review(folder, name)
    app = Starlette(
        routes=review.routes,
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=_guarded)],
        exception_handlers={LiftgateError: review.problem, OSError: review.problem},
    )
    uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")).run([listener])
