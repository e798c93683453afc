"""How providers really fail and answer. None of their failures is the agent's score."""

import json
from collections import Counter

import pytest

from helpers.golden import logged, run_trials, write_golden
from helpers.model_server import Raw, model_server
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.evals import calling
from liftgate.evals.evaluation import evaluate
from liftgate.evals.failures import failure_of
from liftgate.evals.matching import contains
from liftgate.evals.session import runner_for


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(calling, "FIRST_WAIT_SECONDS", 0.001)


def error(status, message, **more):
    return Raw(status, json.dumps({"error": {"message": message} | more}))


def completion(content, finish_reason="stop", **usage):
    choice = {"finish_reason": finish_reason, "message": {"role": "assistant", "content": content}}
    return Raw(200, json.dumps({"choices": [choice], "usage": usage}))


def write(project, server, cases=4, **keys):
    arms = {"v1": {"model": "flash", "base_url": server.url}}
    return write_golden(project, cases, arms, **{"guardrails": None, "min_pass_rate": 0.5, "concurrency": 1} | keys)


@pytest.mark.parametrize(
    ("reply", "most_requests"),
    [
        (error(400, "API key not valid. Please pass a valid API key."), 1),
        (error(400, "Your credit balance is too low to access the API."), 1),
        (error(429, "You exceeded your current quota.", code="insufficient_quota"), 1),
        (error(400, "Unsupported value: 'temperature' does not support 0.2 with this model."), 4),
        (error(404, "The model does not exist."), 4),
        (error(200, "Provider returned error", code=502), 10),
    ],
)
def test_a_refusal_stops_the_run_and_scores_nothing(project, reply, most_requests):
    with model_server(lambda _: reply) as server, pytest.raises(LiftgateError, match="not scored") as stopped:
        run_trials(write(project, server))
    assert json.loads(reply.body)["error"]["message"] in str(stopped.value)
    assert logged(project) == []
    assert len(server.requests) <= most_requests


def test_an_error_is_a_trials_own_only_if_it_repeats_while_others_are_answered(project):
    seen = Counter()

    def reply(request):
        seen[text := request["user"]] += 1
        is_passing = text in ("1+1", "2+1") and seen[text] == 1
        return error(200 if text == "2+1" else 400, "no") if text == "0+1" or is_passing else "fine"

    with model_server(reply) as server:
        run_trials(write(project, server))
    assert [row["status"] for row in logged(project)] == ["error", "ok", "ok", "ok"]


def cost_of_run(project):
    with runner_for(load_project(project.folder), "sums", lambda *_: None) as runner:
        evaluate(runner, "sums", None)
        return runner.tally.cost_usd


@pytest.mark.parametrize("refused", ["0+1", "1+1"], ids=["before any answer", "after an answer"])
@pytest.mark.parametrize("by_judge", [False, True], ids=["agent", "judge"])
def test_a_call_that_shows_an_endpoint_to_be_up_is_paid_for(project, by_judge, refused):
    answered = []

    def reply(request):
        if refused in request["user"] and ("scoring_criteria" in request["user"]) == by_judge:
            return error(400, "no")
        answered.append(request)
        return '{"score": 1}'

    with model_server(reply) as server:
        cost = cost_of_run(write(project, server, 2, grader="judge", judge={"model": "flash", "base_url": server.url}))
    assert len(answered) > (3 if by_judge else 2)
    assert cost == pytest.approx(0.00055 * len(answered))


def test_a_probe_that_reports_no_calls_leaves_the_cost_known(project):
    seen = Counter()

    def agent(request):
        seen[case := request["case"]["id"]] += 1
        calls = [{"cost_usd": 0.5}] if seen[case] == 1 else []
        return error(400, "no") if case == "1" else Raw(200, json.dumps({"output": "1", "model_calls": calls}))

    with model_server(agent) as server:
        assert cost_of_run(write(project, server, 2, agent=server.url)) == 0.5
    assert seen["0"] > 1


WRAPPING = """
class ClientError(Exception):
    code = 400

def answer(variant, case):
    try:
        raise ClientError("This model is not available in your region.")
    except ClientError as error:
        raise RuntimeError("The agent failed.") from error
"""


def test_a_providers_error_is_known_inside_the_agents_own(project):
    project.write("wrapping.py", WRAPPING)
    with pytest.raises(LiftgateError, match="not scored"):
        run_trials(write_golden(project, 3, {"v1": {}, "v2": {}}, agent="wrapping:answer"))
    assert logged(project) == []


def test_a_delay_in_the_body_is_the_wait():
    refusal = Exception('429 You exceeded your current quota. {"@type": "RetryInfo", "retryDelay": "50s"}')
    refusal.code = 429
    assert (failure_of(refusal).wait_seconds, failure_of(refusal).lacks_access) == (50, False)


def test_reasoning_tokens_parts_and_cut_answers(project):
    parts = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "It is"}, {"type": "text", "text": " 1"}]
    reply = completion(parts, "length", prompt_tokens=100, completion_tokens=10, total_tokens=1110)
    with model_server(lambda _: reply) as server:
        run = run_trials(write(project, server, 1))
    assert logged(project, "model_calls")[0]["output_tokens"] == 1010
    assert logged(project)[0]["output"] == "It is 1"
    assert "cut off at the model's token limit: 1 of v1" in run.detail


def test_a_judges_json_is_found_whatever_is_around_it(project):
    replies = [
        '<think>Maybe {"score": 0}?</think>{"score": 1}',
        'Here it is {as asked}:\n```json\n{"rationale": "Fine.", "score": 0.5}\n```\nHope that helps.',
        'The answer says {"score": 1}. I say {"score": 0}.',
        completion('{"rationale": "It is', "length"),
    ]

    def reply(request):
        if request["model"] == "flash":
            return "an answer"
        if "response_format" in request:
            return error(400, "This response_format type is unavailable now")
        return replies[int(json.loads(request["user"])["expected_output"]) - 1]

    with model_server(reply) as server:
        run_trials(write(project, server, grader="judge", judge={"model": "j", "base_url": server.url}))
    assert [row["score"] for row in logged(project, "scores")] == [1, 0.5, None, None]
    assert "cut off" in logged(project, "scores")[-1]["rationale"]
    assert sum("response_format" in request for request in server.requests) == 1


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("5", ["It is 5.", "$5.00", "5kg", "A-5", "4, 5, 6"], ["25", "50", "5.5", "0.5", "-5", "5,000", "1,5"]),
        ("2.5", ["2.50 USD"], ["12.5", "2.55"]),
        ("correct", ["Correct!"], ["incorrect"]),
        ("no", ["No, sorry."], ["I know", "now", "not yet"]),
        ("full refund", ["Full\nrefunds"], ["full refundable"]),
        ("東京", ["首都は東京です"], ["京都"]),
    ],
)
def test_contains_matches_whole_numbers_and_words(expected, right, wrong):
    assert [text for text in (*right, *wrong) if contains(text, expected)] == right
