"""A key, and the rest of an OpenAI account, goes only where the user sent it."""

import json
from contextlib import contextmanager

import pytest

from helpers.golden import logged, run_trials, write_golden
from helpers.model_server import Raw, model_server
from liftgate.design.basis import basis
from liftgate.design.digests import digest
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.evals.ledger import Ledger
from liftgate.evals.rewriting import rewrite
from liftgate.evals.session import runner_for

ACCOUNT = {
    "OPENAI_API_KEY": "account-key",
    "OPENAI_ADMIN_KEY": "account-admin",
    "OPENAI_ORG_ID": "account-organisation",
    "OPENAI_PROJECT_ID": "account-project",
    "OPENAI_WEBHOOK_SECRET": "account-webhook",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: account-gateway",
}
ANY_REPLY = json.dumps({"rationale": "r", "score": 0, "winner": "A", "message": "Hi", "done": True, "prompt": "New."})


@contextmanager
def listening(reply=lambda _: ANY_REPLY):
    """A model's server that keeps the headers of each request in `heard`."""
    with model_server(reply) as server:

        class Handler(server.RequestHandlerClass):
            def do_POST(self):
                server.heard.append(str(self.headers))
                super().do_POST()

        server.heard, server.RequestHandlerClass = [], Handler
        yield server


@pytest.fixture(autouse=True)
def default_server(monkeypatch):
    """Stands in for OpenAI."""
    with listening() as server:
        for name, value in (ACCOUNT | {"OPENAI_BASE_URL": server.url, "GATEWAY": "gateway-key"}).items():
            monkeypatch.setenv(name, value)
        yield server


def write(project, variant=None, **keys):
    return write_golden(project, 12, dict.fromkeys(("v1", "v2"), variant or {"model": "m", "prompt": "Add."}), **keys)


def as_variant(project, endpoint):
    run_trials(write(project, endpoint))


def as_judge(project, endpoint):
    run_trials(write(project, grader="judge", judge=endpoint))


def as_rubric_grader(project, endpoint):
    write(project, graders={"tone": {"judge": "Is it kind?"}, "better": {"pairwise": "Which is kinder?"}})
    project.write("liftgate.yaml", {"judge": endpoint})
    run_trials(project)


def as_simulated_user(project, endpoint):
    write(project, simulated_user=endpoint)
    project.write("golden.jsonl", json.dumps({"id": 1, "user": {"goal": "Add."}, "expected_output": "2"}))
    run_trials(project)


def as_rewriter(project, endpoint):
    write(project).write("liftgate.yaml", {"rewriter": endpoint})
    with runner_for(load_project(project.folder), "sums", lambda *_: None) as runner:
        rewrite(runner, "sums", below=0.7)


@pytest.mark.parametrize("call", [as_variant, as_judge, as_rubric_grader, as_simulated_user, as_rewriter])
@pytest.mark.parametrize(("named", "key"), [({}, "none"), ({"api_key_env": "GATEWAY"}, "gateway-key")])
def test_a_base_url_gets_only_the_key_that_is_named(project, call, named, key):
    with listening() as server:
        call(project, {"model": "m", "base_url": server.url} | named)
    assert {request["key"] for request in server.requests} == {f"Bearer {key}"}
    assert "account" not in str(server.heard)


def test_naming_the_default_key_sends_nothing_else_of_the_account(project):
    with listening() as server:
        as_variant(project, {"model": "m", "base_url": server.url, "api_key_env": "OPENAI_API_KEY"})
    assert {request["key"] for request in server.requests} == {"Bearer account-key"}
    assert "account" not in str(server.heard).replace("account-key", "")


def test_the_default_server_gets_the_account(project, default_server):
    as_variant(project, {"model": "m"})
    for part in ("Bearer account-key", "account-organisation", "account-project", "account-gateway"):
        assert part in default_server.heard[0]


def test_an_agents_server_gets_nothing_of_the_account(project):
    with listening(lambda _: Raw(200, '{"output": "2"}')) as server:
        run_trials(write(project, {"url_key_env": "GATEWAY"}, agent=server.url))
    assert {request["key"] for request in server.requests} == {"Bearer gateway-key"}
    assert "account" not in str(server.heard)


@pytest.mark.parametrize("is_model", [True, False], ids=["model", "agent"])
def test_a_redirect_is_not_followed_and_scores_nothing(project, monkeypatch, is_model):
    with listening() as elsewhere, listening(lambda _: Raw(307, headers={"Location": elsewhere.url})) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with pytest.raises(LiftgateError, match=f"redirects to {elsewhere.url}" if is_model else "HTTP 307"):
            run_trials(write(project, agent=None if is_model else server.url))
    assert elsewhere.heard == []
    assert logged(project) == []


def test_a_key_that_the_agent_quotes_reaches_neither_the_judge_nor_the_simulated_user(project):
    quoting = Raw(200, json.dumps({"output": "My key is account-key."}))
    with listening(lambda _: quoting) as agent, listening() as server:
        write(project, agent=agent.url, grader="judge", judge={"model": "m", "base_url": server.url})
        project.write("golden.jsonl", json.dumps({"id": 1, "user": {"goal": "Add."}, "expected_output": "2"}))
        run_trials(project)
    asked = [json.loads(request["user"]) for request in server.requests]
    assert {"My key is [redacted]." in str(own["input"]) for own in asked if "answer" in own} == {True}
    assert "account-key" not in str(asked)


def test_a_server_that_wants_a_key_is_met_with_the_remedy(project):
    with listening(lambda _: Raw(401)) as server, pytest.raises(LiftgateError, match="only if `api_key_env` names"):
        as_judge(project, {"model": "m", "base_url": server.url})
    assert logged(project, "scores") == []


def test_naming_the_default_key_changes_no_design_and_loses_no_score(project):
    with listening() as server:
        endpoint = {"model": "m", "base_url": server.url}
        for named in ({}, {"api_key_env": "OPENAI_API_KEY"}):
            server.requests.clear()
            write(project, grader="judge", judge=endpoint | named, simulated_user=endpoint | named)
            parts = basis(load_project(project.folder), "sums")
            assert parts["its `judge`"] == parts["its `simulated_user`"] == digest(endpoint)
            run = run_trials(project)
    assert (run.runs, server.requests) == (0, [])


@pytest.mark.parametrize("only_ascii", [True, False])
def test_a_password_is_redacted_where_json_has_escaped_it(project, monkeypatch, only_ascii):
    monkeypatch.setenv("DB_PASSWORD", password := 'grü"ne\\Wiese-2026')
    state = json.dumps({"dsn": f"user:{password}@db"}, ensure_ascii=only_ascii)
    assert json.loads(Ledger(project.folder).redact(state)) == {"dsn": "user:[redacted]@db"}
