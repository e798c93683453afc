"""The receiver keeps only so many bytes, and nobody loses spans by that."""

import asyncio
import gzip
import threading

import pytest

from helpers.otlp import client_of, receiver_of
from helpers.traces import CALL, configure, copied, copy_sources, line, root, span
from liftgate.sources import receiver as module


def turn(number, size=0):
    return line(root(f"u{number}", number), span(2, 1, CALL, trace=number)).encode().ljust(size)


@pytest.fixture
def receiver(project, monkeypatch):
    configure(project)
    monkeypatch.setattr(module, "LARGEST_SMALL_REQUEST", 2_000)
    monkeypatch.setattr(module, "BYTES_IN_A_LANE", 64_000)
    with receiver_of(project) as receiver:
        yield receiver
        assert [lane.held_bytes for lane in receiver._lanes] == [0, 0]


def users(project):
    copy_sources(project)
    return {int(user[1:]) for (user,) in copied(project, "exposures", "user_id")}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_large_requests_beyond_the_bound_are_asked_to_wait_and_small_ones_are_not(project, receiver, pack):
    headers, may_parse = {"Content-Encoding": "identity" if pack is bytes else "gzip"}, threading.Event()

    async def send():
        async with client_of(receiver) as client:

            def post(number, size):
                return asyncio.create_task(client.post("/v1/traces", content=pack(turn(number, size)), headers=headers))

            large = {number: post(number, 18_000) for number in range(1, 7)}
            small = await asyncio.gather(*(post(number, 0) for number in range(7, 27)))
            refused = {number: task.result() for number, task in large.items() if task.done()}
            may_parse.set()
            await asyncio.gather(*large.values())
            return small, refused, await asyncio.gather(*(post(number, 18_000) for number in refused))

    receiver._lanes[1].worker.submit(may_parse.wait, 60)
    small, refused, again = asyncio.run(send())
    assert [(answer.status_code, answer.headers["Retry-After"]) for answer in refused.values()] == [(503, "1")] * 3
    assert {answer.status_code for answer in (*small, *again)} == {200}
    assert users(project) == set(range(1, 27))


def test_a_slow_sender_keeps_nobody_waiting_and_loses_nothing(project, receiver):
    async def send():
        has_begun, may_end = asyncio.Event(), asyncio.Event()

        async def slowly():
            yield turn(1, 18_000)
            has_begun.set()
            await may_end.wait()
            yield b" "

        async with client_of(receiver) as client:
            slow = asyncio.create_task(client.post("/v1/traces", content=slowly()))
            await has_begun.wait()
            others = [await client.post("/v1/traces", content=turn(n, size)) for n, size in ((2, 0), (3, 18_000))]
            may_end.set()
            return [*others, await slow]

    assert [answer.status_code for answer in asyncio.run(send())] == [200] * 3
    assert users(project) == {1, 2, 3}


def test_a_sender_that_falls_silent_gives_its_room_back(receiver, monkeypatch):
    monkeypatch.setattr(module, "SILENT_SECONDS", 0.05)

    async def never_ending():
        yield turn(1, 18_000)
        await asyncio.Event().wait()

    async def send():
        async with client_of(receiver) as client:
            return await client.post("/v1/traces", content=never_ending())

    assert asyncio.run(send()).status_code == 503
