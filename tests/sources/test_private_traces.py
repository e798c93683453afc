"""Traces leave no text that nobody asked for, none unredacted, and nothing of a forgotten user."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import count
from pathlib import Path
from threading import Event

import pytest

from helpers.otlp import forget, ingest_all, receiving, stored_among
from helpers.scenarios import ratio
from helpers.traces import CALL, configure, copied, copy_sources, line, root, span
from liftgate.agent.redaction.transcripts import TranscriptFilter
from liftgate.design.project import load_project
from liftgate.logs.marks import NOT_KEPT
from liftgate.sources import traces

pytestmark = pytest.mark.slow
CARD, ILLNESS, AT = "4111111111111111", "diabetes", "2026-03-02 09:00:00"
ARGUMENTS = json.dumps({"note": f"Jane Roe has {ILLNESS}", "card": int(CARD), "amount": 12})
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "book", "gen_ai.tool.call.arguments": ARGUMENTS}
WAYS = ("collect", "path", "import")
_names = count()


def deliver(project, way, *bodies, format_="otel", transcripts=True):
    """The files lie outside the project, so that everything in it is Liftgate's doing."""
    (outside := project.root.parent / "traces").mkdir(exist_ok=True)
    path = {"path": str(outside), "format": format_} if way == "path" else {}
    configure(project, traces=path | {"transcripts": transcripts})
    if way == "collect":
        with receiving(project) as post:
            assert {post(body).status_code for body in bodies} == {200}
        return
    files = [outside / f"{next(_names):04}.json" for _ in bodies]
    for file, body in zip(files, bodies, strict=True):
        file.write_text(body)
        copy_sources(project)
    if way == "import":
        outcome = project.command("import", format_, *files, *(["--transcripts"] if transcripts else []))
        assert outcome.code == 0, outcome.err


def write_live_design(project, measure, **more):
    design = {"kind": "online", "arms": {"control": 1, "treatment": 1}, "salt": "s", "outcome_window": "1h"}
    design |= {"start": date(2026, 3, 2), "end": date(2026, 3, 2), "guardrails": {"m": {"relative": 0.1}}}
    project.write("experiments/live.yaml", design | {"metrics": {"m": ratio(measure, "sessions", "lower")}} | more)
    assert load_project(project.folder).problems == {}


def turn(user, trace, words, **more):
    """Return the call, which ends first and names nobody, and the span around it."""
    said = {"input.value": words}
    return span(2, 1, CALL | said, trace=trace), root(user, trace, **said | more)


def exported(format_):
    said = f"My card is {CARD}"
    if format_ == "otel":
        return line(*turn("user-one", 1, said), span(3, 1, TOOL), span(4, 1, {}, f"GET /pay?card={CARD}"))
    if format_ == "langfuse":
        usual = {"trace_id": "T", "user_id": "user-one", "start_time": AT}
        rows = [usual | {"id": "g", "type": "GENERATION", "input": said, "name": said}]
        rows += [usual | {"id": "x", "type": "TOOL", "name": "book", "input": ARGUMENTS}]
        return json.dumps(
            [*rows, {"id": "s", "trace_id": "T", "timestamp": AT, "name": "g", "value": 1, "comment": said}]
        )
    usual = {"timestamp": AT, "user_id": "user-one", "invocation_id": "T"}
    rows = [usual | {"event_type": "USER_MESSAGE_RECEIVED", "content": {"text_summary": said}}]
    return json.dumps([*rows, usual | {"event_type": "TOOL_COMPLETED", "content": {"tool": "book", "args": ARGUMENTS}}])


SOURCES = [("collect", "otel"), *((way, format_) for way in WAYS[1:] for format_ in ("otel", "langfuse", "adk-events"))]


@pytest.mark.parametrize(("way", "format_"), SOURCES)
def test_no_text_is_stored_unless_it_was_asked_for(project, way, format_):
    deliver(project, way, exported(format_), format_=format_, transcripts=False)
    copy_sources(project)
    assert copied(project, "tool_calls", "tool") == [("book",)]
    assert stored_among(project.root, CARD, ILLNESS, "My card") == []


@pytest.mark.parametrize(("way", "format_"), SOURCES)
def test_text_is_stored_only_redacted_and_not_after_its_user_is_forgotten(project, way, format_):
    deliver(project, way, exported(format_), format_=format_)
    copy_sources(project)
    assert stored_among(project.root, CARD, "My card") == ["My card"]
    if format_ != "adk-events":
        ((arguments,),) = copied(project, "tool_calls", "arguments")
        assert json.loads(arguments) == json.loads(ARGUMENTS) | {"card": "[card]"}
    forget(project, "user-one")
    deliver(project, way, exported(format_), exported(format_).replace('"T"', '"new"'), format_=format_)
    copy_sources(project)
    assert stored_among(project.root, CARD, ILLNESS, "My card", "user-one") == []


def test_traces_are_read_again_when_the_rules_of_redaction_change(project, tmp_path, monkeypatch):
    package = tmp_path / "package"
    for part in ("sources", "agent/redaction"):
        shutil.copytree(Path(traces.__file__).parents[1] / part, package / part)
    monkeypatch.setattr(traces, "__file__", str(package / "sources/traces.py"))
    deliver(project, "path", line(*turn("u", 1, f"I have {ILLNESS}")))

    monkeypatch.setattr(TranscriptFilter, "text", lambda _, text, user: text.replace(ILLNESS, "[illness]"))
    copy_sources(project)
    assert copied(project, "transcripts", "input") == [(f"I have {ILLNESS}",)]
    (package / "agent/redaction/patterns.py").write_text("# A release that knows illnesses.")
    copy_sources(project)
    assert copied(project, "transcripts", "input") == [("I have [illness]",)]
    assert stored_among(project.root, ILLNESS) == []


def test_arguments_that_a_release_stored_are_not_copied(project):
    configure(project)
    project.write("logs/traces/liftgate/a.jsonl", line(root("u"), span(2, 1, TOOL)))
    copy_sources(project)
    assert copied(project, "tool_calls", "arguments") == [(NOT_KEPT,)]


@pytest.mark.parametrize("way", WAYS)
def test_a_filter_on_arguments_that_were_not_kept_does_not_pass_in_silence(project, way):
    deliver(project, way, line(root("u"), span(2, 1, TOOL)), transcripts=False)
    problems = "select problem from raw.tool_calls"
    assert ingest_all(project, problems)[1] == [(None,)]
    write_live_design(project, {"from": "tool_calls", "where": "arguments like '%amount%'"})
    ((problem,),) = ingest_all(project, problems)[1]
    assert "set traces.transcripts" in problem


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("order", ["together", "call first", "call last"])
def test_a_later_turn_is_not_stored_in_whatever_order_its_spans_come(project, way, order):
    configure(project)
    forget(project, "user-one")
    theirs = turn("user-one", 1, "Their words", **{"session.id": "their-session", "liftgate.invocation_id": "theirs"})
    bodies = {"together": [line(*theirs)], "call first": map(line, theirs), "call last": map(line, theirs[::-1])}[order]
    deliver(project, way, line(*turn("user-two", 2, "Other words")), *bodies)
    assert stored_among(project.root, "Their words", "user-one", "their-session") == []
    copy_sources(project)
    assert stored_among(project.root, "Their words", "user-one", "their-session") == []
    assert copied(project, "transcripts", "input") == [("Other words",)]
    assert copied(project, "model_calls", "invocation_id") == [(f"{2:032x}",)]


@pytest.mark.parametrize("way", ["collect", "path"])
def test_other_users_of_the_same_trace_keep_their_turns(project, way):
    test = {"liftgate.experiment": "t", "liftgate.arm": "control"}
    users = [span(n, 1, {"user.id": user, "input.value": f"Words {n}"}) for n, user in ((2, "alice"), (3, "alice-2"))]
    deliver(project, way, line(span(1, None, test), *users, span(4, 2, CALL), span(5, 3, CALL)))
    copy_sources(project)
    (kept,) = [row for row in copied(project, "exposures", "user_id", "arm", "invocation_id") if row[0] == "alice-2"]
    forget(project, "alice")
    copy_sources(project)
    assert copied(project, "exposures", "user_id", "arm", "invocation_id") == [kept]
    assert copied(project, "model_calls", "invocation_id") == [kept[2:]]
    assert stored_among(project.root, "Words 2", "Words 3") == ["Words 3"]


@pytest.mark.parametrize("way", ["collect", "path"])
def test_a_forgotten_account_stays_out(project, way):
    write_live_design(project, "turns", unit="account_id")

    def turns(*accounts):
        return (line(*turn("u", n, f"Words {n}", **{"liftgate.account_id": account})) for n, account in accounts)

    deliver(project, way, *turns((1, "acme-corp"), (2, "other")))
    forget(project, "acme-corp", "account_id")
    deliver(project, way, *turns((3, "acme-corp")))
    copy_sources(project)
    assert stored_among(project.root, "acme-corp", "Words 1", "Words 2", "Words 3") == ["Words 2"]


def test_collect_loses_nothing_while_users_are_forgotten(project):
    configure(project)
    is_done = Event()
    with receiving(project) as post, ThreadPoolExecutor(1) as pool:

        def send():
            number = 0
            while not is_done.wait(0.01):
                number += 1
                spans = root(f"kept-{number}", 2 * number), root(f"gone-{number % 2}", 2 * number + 1)
                assert post(line(*spans)).is_success
            return number

        sent = pool.submit(send)
        try:
            for user in ("gone-0", "gone-1"):
                forget(project, user)
        finally:
            is_done.set()
        expected = {(f"kept-{number + 1}",) for number in range(sent.result())}
    copy_sources(project)
    assert set(copied(project, "exposures", "user_id")) == expected
    assert stored_among(project.root, "gone-") == []
