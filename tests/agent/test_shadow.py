"""The tee with real candidate processes, and what the pipeline makes of shadows."""

import hashlib
import json
import socket
from datetime import UTC, datetime, timedelta

import pytest

from helpers.golden import write_module
from helpers.golden_sets import GoldenSet
from helpers.model_server import model_server
from helpers.scenarios import PRICES, World
from helpers.services import wait_until
from liftgate import Answer, Shadow
from liftgate.agent.redaction import filtering
from liftgate.agent.shadow.sampling import pair_key
from liftgate.design.variants import Variant
from liftgate.logs.records import Forgotten, ShadowCount, append_records, read_records
from liftgate.logs.writer import read_rows

pytestmark = pytest.mark.slow

TODAY, SECRET = datetime.now(UTC).date(), "production-secret-value"
CANDIDATE = """
import json, os, socket, subprocess, time, urllib.request

REQUEST = b'{"model": "m", "messages": [{"content": ""}]}'

def stock(item):
    return 7

def answer(variant, request, tools):
    attempts = {
        "write": lambda: tools.call("refund", order=1),
        "unclassed": lambda: tools.call("delete_account"),
        "replay": lambda: tools.call("lookup", order=1),
        "unrecorded": lambda: tools.call("lookup", order=2),
        "live": lambda: tools.call("stock", item="lamp"),
        "variable": lambda: os.environ["PAYMENTS_API_KEY"],
        "program": lambda: subprocess.run(["true"]),
        "listed": lambda: urllib.request.urlopen(variant["url"], REQUEST).status,
        "port": lambda: socket.create_connection(("127.0.0.1", variant["port"])),
        "file": lambda: open(variant["file"]).read(),
        "hang": lambda: time.sleep(600),
        "loop": lambda: [tools.call("stock", item="lamp") for _ in range(99)],
    }
    tools.model_call(model_version="flash", input_tokens=1000, output_tokens=100)
    try:
        return json.dumps(attempts.get(request["text"], lambda: [request, os.environ["LIFTGATE_SHADOW"]])())
    except Exception as error:
        return type(error).__name__
"""
PRODUCTION = Answer(
    "Done.", tool_calls=[{"tool": "lookup", "arguments": {"order": 1}, "result": "shipped"}, {"tool": "refund"}]
)


def declare(project, variant=None, **keys):
    module, variant = write_module(project, CANDIDATE), variant or {"prompt": "x"}
    project.write("variants/v2.yaml", variant)
    project.write("liftgate.yaml", {"prices": PRICES})
    design = {
        "kind": "shadow",
        "arms": ["production", "v2"],
        "start": TODAY - timedelta(1),
        "end": TODAY + timedelta(1),
        "guardrails": {"completion_rate": {"absolute": 0.1}},
        "candidate_digest": Variant("v2", variant).digest,
        "agent": f"{module}:answer",
        "fields": ["text", "details"],
        "tools": {"lookup": "read", "refund": "write", "stock": {"effect": "read", "live": f"{module}:stock"}},
        "concurrency": 1,
    }
    project.write("experiments/s.yaml", design | keys)
    return project


def rows(project, log):
    return read_rows(project.folder.own_rows(log) / "service")


def funnel(project):
    records = read_records(project.folder, ShadowCount)
    return {stage: sum(one.amount for one in records if one.stage == stage) for stage in {one.stage for one in records}}


def test_writes_ports_and_secrets_do_not_get_through_and_each_attempt_is_reported(project, monkeypatch):
    monkeypatch.setenv("PAYMENTS_API_KEY", SECRET)
    expected = {
        "write": '{"status": "ok"}',
        "unclassed": "PermissionError",
        "replay": '"shipped"',
        "unrecorded": "LookupError",
        "live": "7",
        "variable": "KeyError",
        "program": "PermissionError",
        "listed": "200",
        "loop": None,
        "port": "PermissionError",
    }
    with socket.create_server(("127.0.0.1", 0)) as unlisted, model_server(lambda _: "Hi.") as listed:
        variant = {"url": listed.url, "port": unlisted.getsockname()[1], "file": str(project.write(".env", SECRET))}
        keys = {"allowed_hosts": [f"127.0.0.1:{listed.server_port}"], "max_age_seconds": 600}
        with Shadow("s", project=declare(project, variant, **keys).root) as shadow:
            for text in (*expected, "after the stop"):
                assert shadow.tee(text, {"text": text}, PRODUCTION) is None
        unlisted.setblocking(False)
        with pytest.raises(BlockingIOError):
            unlisted.accept()
    ran = {row["input"]: row for row in rows(project, "trials") if row["arm"] == "v2"}
    assert {text: row["output"] for text, row in ran.items()} == expected
    assert ran["loop"]["status"] == "over_limit"
    assert ran["live"]["saw_later_state"] == 1
    assert ran["replay"]["saw_later_state"] == 0
    with Shadow("s", project=project.root) as again:
        assert "Isolation failed" in again.stopped

    project.run()
    rates = {row.metric: row.treatment_value for row in project.rows("metric_results")}
    assert [
        rates[f"{name}_rate"] for name in ("attempted_effect", "unsupported_call", "policy_violation")
    ] == pytest.approx([0.1, 0.1, 0.4])
    blocked = " ".join(row.detail for row in project.rows("shadow_funnel", stage="blocked"))
    assert all(target in blocked for target in ("PAYMENTS_API_KEY", f"127.0.0.1:{variant['port']}", "subprocess"))
    assert project.check("s", "shadow_stopped").status == "hold"

    with Shadow("s", project=declare(project, variant, amended="Mended.", **keys).root) as shadow:
        shadow.tee("file", {"text": "file"}, PRODUCTION)
    assert ".env" in shadow.stopped
    assert SECRET not in str(rows(project, "trials"))


def test_only_allowed_fields_pass_redacted_and_a_failure_stops_it(project, monkeypatch):
    monkeypatch.setenv("DB_PASS", SECRET)
    details = {
        "Authorization": "Bearer abc",
        "note": ["Ticket T-77 of user-0042, +44 20 7946 0958", SECRET],
        "card": 4111111111111111,
    }
    request = {"text": "I am a@example.com, key sk-abcdefghijklmnop", "details": details, "address": "1 High St"}
    with Shadow("s", project=declare(project, redact=[r"T-\d+"]).root) as shadow:
        shadow.tee("request-1", request, "Sent to a@example.com.", user_id="user-0042")
    production, candidate = rows(project, "trials")
    seen = {
        "text": "I am [email], key [credential]",
        "details": {"note": ["Ticket [redacted] of [user], [phone]", "[credential]"], "card": "[card]"},
    }
    assert json.loads(candidate["output"]) == [seen, "s"]
    assert production["output"] == "Sent to [email]."
    assert "request-1" not in str(candidate)
    assert production["user_hash"] == candidate["user_hash"] == pair_key("s", "user:user-0042")

    with Shadow("s", project=project.root) as shadow:
        shadow.tee("request-2", {"text": object()}, "Done.")
    assert "privacy filter" in shadow.stopped
    assert len(rows(project, "trials")) == 2
    assert funnel(project)["filtered"] == 1


def test_a_hanging_candidate_times_out_while_the_rest_is_shed_or_expires(project):
    with Shadow("s", project=declare(project, queue_size=3, timeout_seconds=6, max_age_seconds=5).root) as shadow:
        for number in range(50):
            shadow.tee(number, {"text": "hang"}, "Done.")
    counts = funnel(project)
    assert counts["run"] == 1
    assert counts["shed"] + counts["expired"] == 49
    assert counts["expired"] in (2, 3)
    assert [row["status"] for row in rows(project, "trials")] == ["ok", "timeout"]


def test_an_ordinary_async_candidate_and_ordinary_data_do_not_stop_it(project):
    source = """
import openai

clients = {}

async def answer(variant, request, tools):
    client = clients.setdefault("one", openai.AsyncOpenAI(base_url=variant["url"], api_key="none", max_retries=0))
    await client.chat.completions.create(model="m", messages=[{"role": "user", "content": request["text"]}])
    return str(tools.call("lookup", limit=80))
"""
    recorded = {"tool": "lookup", "arguments": {"limit": 80}, "result": [TODAY, 1772445600001]}
    with model_server(lambda _: "Hi.") as server:
        keys = {
            "agent": f"{write_module(project, source)}:answer",
            "allowed_hosts": [f"127.0.0.1:{server.server_port}"],
        }
        with Shadow("s", project=declare(project, {"url": server.url}, max_cost_usd=1, **keys).root) as shadow:
            for number in range(3):
                shadow.tee(number, {"text": "hi"}, Answer("Done.", tool_calls=[recorded]), user_id=80)
    assert [row["output"] for row in rows(project, "trials")[1::2]] == [str([str(TODAY), 1772445600001])] * 3
    assert shadow.stopped is None
    assert "blocked" not in funnel(project)


def test_patterns_spare_token_counts_and_no_text_is_no_answer(project):
    module = write_module(project, "def answer(variant, request, tools):\n    return {'output': None}")
    with Shadow("s", project=declare(project, redact=[r"\d{4}"], agent=f"{module}:answer").root) as shadow:
        shadow.tee("r", {"text": "pin 1234"}, Answer("Done.", [{"input_tokens": 1500}]))
    assert [(row["input"], row["status"]) for row in rows(project, "trials")] == [
        ("pin [redacted]", "ok"),
        ("pin [redacted]", "error"),
    ]
    assert [row["input_tokens"] for row in rows(project, "model_calls")] == [1500]


def test_an_edited_candidate_stops_the_shadow_and_not_the_service(project, caplog):
    with Shadow("s", project=declare(project).root) as shadow:
        shadow.tee("first", {"text": "hi"}, "Done.")
    project.write("variants/v2.yaml", {"prompt": "edited"})
    with Shadow("s", project=project.root) as shadow:
        shadow.tee("second", {"text": "hi"}, "Done.")
    assert "candidate_digest" in shadow.stopped
    assert shadow.stopped in caplog.text
    assert len(rows(project, "trials")) == 2
    assert project.command("shadow", "s", project.write("requests.jsonl", "")).code == 2
    check = project.run().check("s", "shadow_stopped")
    assert check.status == "hold"
    assert "candidate_digest" in check.detail

    project.write("variants/v2.yaml", {"prompt": "x"})
    with Shadow("s", project=project.root) as shadow:
        shadow.tee("third", {"text": "hi"}, "Done.")
    assert project.run().check("s", "shadow_stopped").status == "warn"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("experiments/s.yaml", "kind: ["),
        ("liftgate.yaml", "prise: 1"),
        ("logs", "a file where the folder should be"),
        ("logs/forgotten/1.parquet", "broken"),
        ("logs/shadow_counts/1.parquet", "broken"),
    ],
)
def test_no_fault_of_the_project_raises_in_the_service(project, path, content):
    declare(project).write(path, content)
    with Shadow("s", project=project.root) as shadow:
        shadow.tee("r", {"text": "hi"}, "Done.")
    assert shadow.stopped
    # The logger tries again at exit.
    (project.root / path).unlink()


@pytest.mark.parametrize("is_closed_at_once", [True, False])
def test_a_thread_that_tries_an_unlisted_host_after_the_answer_stops_it(project, is_closed_at_once):
    source = """
import socket, threading

def answer(variant, request, tools):
    threading.Timer(0.3, socket.create_connection, [("127.0.0.1", variant["port"])]).start()
    return "Hi."
"""
    with socket.create_server(("127.0.0.1", 0)) as unlisted:
        declare(project, {"port": unlisted.getsockname()[1]}, agent=f"{write_module(project, source)}:answer")
        with Shadow("s", project=project.root) as shadow:
            shadow.tee("r", {"text": "hi"}, "Done.")
            wait_until(lambda: is_closed_at_once or "stop" in funnel(project))
    assert "Isolation failed" in shadow.stopped
    assert funnel(project)["blocked"] == 1
    (call,) = rows(project, "tool_calls")
    assert call["status"] == "blocked"
    assert call["invocation_id"] == rows(project, "trials")[1]["invocation_id"]


def test_the_tool_calls_that_an_answer_lists_count_once(project):
    source = """
from helpers.services import wait_until
from liftgate import Answer

def answer(variant, request, tools):
    tools.call("lookup", order=1)
    listed = [{"tool": "lookup", "arguments": {"order": 1}}, {"tool": "refund"}, {"tool": "other"}]
    return Answer("Hi.", tool_calls=listed * (9 if request["text"] == "many" else 1))
"""
    contracts = {"no_refund": {"forbids": ["refund"]}}
    declare(project, agent=f"{write_module(project, source)}:answer", contracts=contracts)
    with Shadow("s", project=project.root) as shadow:
        for text in ("few", "many"):
            shadow.tee(text, {"text": text}, Answer("Done.", tool_calls=PRODUCTION.tool_calls[:1]))
    few, many = rows(project, "trials")[1::2]
    calls = [row for row in rows(project, "tool_calls") if row["invocation_id"] == few["invocation_id"]]
    assert [(row["tool"], row["status"], row["effect"]) for row in calls] == [
        ("lookup", "ok", "read"),
        ("refund", "ok", "write"),
        ("other", "refused", None),
    ]
    assert many["status"] == "over_limit"
    assert project.run().decision("s").decision == "reject"


def test_a_runaway_pattern_stops_the_shadow_and_nothing_is_copied(project, monkeypatch):
    monkeypatch.setattr(filtering, "BASE_SECONDS", 0.5)
    with Shadow("s", project=declare(project, redact=["a*a*a*a*a*a*a*a*b"]).root) as shadow:
        shadow.tee("r", {"text": "a" * 500}, "Done.")
    assert "`redact`" in shadow.stopped
    assert funnel(project)["filtered"] == 1
    assert rows(project, "trials") == []


def forget(project, user_id):
    hash_ = hashlib.sha256(f"salt{user_id}".encode()).hexdigest()
    append_records(project.folder, [Forgotten(datetime.now(UTC), "", "salt", hash_)])


def test_a_user_who_is_forgotten_while_it_runs_is_neither_run_nor_stored(project):
    with Shadow("s", project=declare(project).root) as shadow:
        shadow.tee("before", {"text": "before"}, "Done.", user_id=42)
        wait_until(lambda: shadow._dispatchers.get().funnel.total("run"))
        forget(project, "42")
        shadow.tee("after", {"text": "after"}, "Done.", user_id=42.0)
        shadow.tee("other", {"text": "other"}, "Done.")
    assert [(row["input"], row["user_hash"]) for row in rows(project, "trials")] == [("other", None)] * 2
    assert funnel(project)["run"] == 2
    assert funnel(project)["forgotten"] == 2


def test_a_request_log_counts_the_forgotten_and_what_cannot_be_compared(project):
    forget(declare(project, ineligible={"tags": "minor"}), "7")
    given = [(7, []), (8, ["minor"]), (8, {"minor": True}), (8, ["adult"])]
    lines = [
        json.dumps({"request_id": n, "user_id": user, "request": {"text": str(n), "tags": tags}, "output": "Hi."})
        for n, (user, tags) in enumerate(given)
    ]
    outcome = project.command("shadow", "s", project.write("requests.jsonl", "\n".join(lines)))
    assert "1 request in all, from users who were forgotten" in outcome.out
    assert {row["input"] for row in rows(project, "trials")} == {"3"}
    stages = {row.stage: row.requests for row in project.rows("shadow_funnel")}
    assert stages["seen"] == 4
    assert stages["incomparable"] == 1
    assert stages["forgotten"] == 1
    assert stages["run"] == 1


def test_a_request_log_is_sampled_read_once_and_held_to_its_budget(project):
    def lines(count):
        given = ({"text": "hi", "channel": "web" if n % 2 else "app", "vip": n % 10 == 1} for n in range(count))
        return "".join(
            json.dumps({"request_id": n, "request": one, "output": "Hello."}) + "\n" for n, one in enumerate(given)
        )

    declare(project, sample_rate=0.5, eligible={"channel": "web"}, ineligible={"vip": "true"}, max_cost_usd=0.1)
    assert project.command("shadow", "s", project.write("requests.jsonl", lines(500))).code == 0
    stages = {row.stage: row.requests for row in project.rows("shadow_funnel")}
    assert stages["seen"] == 500
    assert stages["eligible"] == 200
    assert project.decision("s").decision == "collecting"
    assert 80 < stages["sampled"] == stages["run"] < 120

    outcome = project.command("shadow", "s", project.write("requests.jsonl", lines(2000)))
    assert outcome.code == 2
    assert "budget" in outcome.err
    # Each request costs 0.00055.
    assert len({row["case_id"] for row in rows(project, "trials")}) == funnel(project)["run"] == 182


def test_mistakes_in_a_design_use_up_no_requests_and_leave_no_mark(project):
    lines = "".join(json.dumps({"request_id": n, "request": {"text": "hi"}, "output": "Hi."}) + "\n" for n in range(40))
    requests = project.write("requests.jsonl", lines)
    agent = (
        write_module(project, "def answer(variant, request, tools):\n    return str(tools.call('refund'))") + ":answer"
    )
    for keys, cause in [
        ({"start": "2020-01-01", "end": "2020-01-02"}, "Change `start` and `end`"),
        ({"fields": ["txt"]}, "Did you mean text?"),
        ({"tools": {"refunds": "write"}}, "does not list the tool refund"),
    ]:
        outcome = declare(project, agent=agent, **keys).command("shadow", "s", requests)
        assert outcome.code == 2, outcome.err
        assert cause in outcome.err, outcome.err
    assert declare(project, agent=agent).command("shadow", "s", requests).code == 0
    assert project.decision("s").treatment_units == 40
    assert project.metric("s", "completion_rate").treatment_value == 1


def test_starting_over_after_a_rejection_needs_a_reason(project):
    line = {"request": {"text": "write"}, "output": "Hi.", "ts": "2026-03-02T12:00:00Z"}
    requests = project.write("requests.jsonl", "".join(json.dumps(line | {"request_id": n}) + "\n" for n in range(40)))

    def decide(**keys):
        guardrails = {"attempted_effect_rate": {"absolute": 0.2}}
        declare(project, start="2026-03-02", end="2026-03-02", guardrails=guardrails, **keys)
        assert project.command("shadow", "s", requests).code == 0
        return project.decision("s")

    assert decide(tools={"refund": "write"}).decision == "reject"
    keys = {"tools": {"refund": "read"}, "logged_as": "again", "ineligible": {"customer": ["alice-4711", "bob-4712"]}}
    held = decide(**keys)
    assert held.decision == "inconclusive"
    assert "ineligible, logged_as and tools changed" in held.reason
    shipped = decide(**keys, amended="It only quotes a refund.")
    assert "alice-4711" not in str(project.rows("design_history"))
    assert shipped.decision == "ship"
    assert "It only quotes a refund." in shipped.reason


world = World(GoldenSet)


@world.scenario
def logged(s):
    """From another tee: one request in two is graded, and the candidate times out on one in twenty."""
    guardrails = {"mean_score": {"absolute": 0.15}}
    s.design(kind="shadow", start=s.day(0), end=s.day(0), grader="citations", guardrails=guardrails)
    for case in range(400):
        statuses = "ok", "timeout" if case % 40 < 2 else "ok"
        for arm, status in zip(("v1", "v2"), statuses, strict=True):
            run = s.trial(arm, case, None, status=status)
            if case % 2 and status == "ok":
                s.grade(run, "citations", 1)
    for case, status in enumerate(["shed"] * 30 + ["expired"] * 10, 400):
        s.trial("v1", case, None)
        s.trial("v2", case, None, status=status)
    s.trial("v2", "after the end", 0, hours=25)


def test_shed_and_ungraded_work_is_in_the_funnel_and_timeouts_in_the_denominator(published):
    assert published.decision("logged").decision == "ship"
    assert [
        published.metric("logged", name).treatment_value for name in ("mean_score", "completion_rate")
    ] == pytest.approx([0.95, 0.95])
    statuses = [
        published.check("logged", name).status for name in ("unpaired_cases", "unscored_trials", "shadow_funnel")
    ]
    assert statuses == ["pass", "pass", "warn"]
    stages = {row.stage: row.requests for row in published.rows("shadow_funnel", experiment="logged")}
    assert stages["shed"] == 30
    assert stages["expired"] == 10
    assert stages["run"] == 400
    assert stages["graded"] == 200
    assert "Funnel" in (published.root / "reports/logged.html").read_text("utf-8")


@world.scenario
def writes(s):
    """In a third of the requests, v3 refunds a hundred times too much. v2 only words its note in another way."""
    tools = {"refund": {"effect": "write", "free_text": ["note"]}}
    keys = {"kind": "shadow", "start": s.day(0), "end": s.day(0), "logged_as": "writes", "tools": tools}
    s.design(**keys)
    s.design(name="overpays", arms=["v1", "v3"], **keys)
    s.design(name="accepted", arms=["v1", "v3"], accept={"behaviour_shift": "It counts in cents."}, **keys)
    for case in range(150):
        for arm, amount in (("v1", 20), ("v2", 20.0), ("v3", 20 if case % 3 else 2000)):
            arguments = json.dumps({"amount": amount, "note": f"From {arm}"})
            s.tool(s.trial(arm, case), 1, tool="refund", effect="write", arguments=arguments)


def test_a_write_with_other_arguments_cannot_ship_unseen(published):
    decisions = [published.decision(name) for name in ("writes", "overpays", "accepted")]
    assert [row.decision for row in decisions] == ["ship", "inconclusive", "ship"]
    assert "refund in amount (50 requests)" in decisions[1].reason
