"""A service for real servers to load. Its project is LIFTGATE_PROJECT, and MADE says when it makes its clients."""

import asyncio
import functools
import json
import os
import time
import uuid
from pathlib import Path

import liftgate

ROOT, MADE = Path(os.environ["LIFTGATE_PROJECT"]), os.environ["MADE"]


@functools.cache
def clients():
    liftgate.serve("start-up")
    logger = liftgate.Logger(flush_seconds=float(os.environ["FLUSH_SECONDS"]))
    logger.outcome(uuid.uuid4().hex, "started")
    return logger, liftgate.Shadow("s") if (ROOT / "experiments/s.yaml").exists() else None


def turn(user):
    logger, shadow = clients()
    if user == "slow":
        (ROOT / "began").touch()
        while not (ROOT / "may_finish").exists():
            time.sleep(0.01)
    served = liftgate.serve(user)
    invocation_id = logger.exposure(user, experiment=served.experiment, arm=served.arm)
    if user == "slow":
        logger.transcript(invocation_id, "Write to a@example.com.")
    if user == "teed":
        # The last flush is then not Arrow's first.
        logger.flush()
        shadow.tee(invocation_id, {"text": "Hello."}, "Done.")
        while not shadow.stopped and not shadow._dispatchers.get().funnel.total("run"):
            time.sleep(0.01)
    return json.dumps({"pid": os.getpid(), "prompt": served.config["prompt"]}).encode()


def wsgi(environ, start_response):
    body = turn(environ["PATH_INFO"][1:])
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


async def asgi(scope, receive, send):
    if scope["type"] == "lifespan":
        await receive()
        if MADE == "in_lifespan":
            clients()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await send({"type": "lifespan.shutdown.complete"})
    else:
        body = await asyncio.to_thread(turn, scope["path"][1:])
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": body})


if MADE == "at_import":
    clients()
