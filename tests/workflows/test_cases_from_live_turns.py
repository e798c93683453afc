"""`liftgate cases --from`"""

import pytest

from helpers.projects import Project
from helpers.scenarios import Scenario
from liftgate.errors import LiftgateError
from liftgate.ingest.case_writing import append_cases
from liftgate.ingest.cases import read_cases

pytestmark = pytest.mark.slow

SAID = {
    "u1": ["Mail me at ann@example.com"],
    "u2": ["mail me at  bob@example.com!"],
    "u3": ["Where is order 7?", "And order 8?"],
    "u4": ["Already a case"],
    "u5": [None],
}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    s = Scenario("t")
    s.design()
    s.clear_win(20)
    for user, inputs in SAID.items():
        for at, text in enumerate(inputs):
            turn = s.turn(f"x{user}", "treatment", 1 + at / 10, intent="orders" if user == "u3" else "other")
            s.logs["transcripts"].append({"invocation_id": turn, "ts": s.at(1), "input": text, "output": "Sorry."})
        s.tool(turn, 1.5, status="error")
    s.outcome("xu4", "complaint")
    s.outcome("xu3", "gave_up")
    project = Project(tmp_path_factory.mktemp("live"))
    s.write(project)
    for name in ("failed", "chosen", "ended"):
        project.write(
            f"experiments/{name}.yaml",
            {"kind": "offline", "arms": "v1", "min_pass_rate": 0.5, "cases": f"{name}.jsonl"},
        )
        project.write(f"{name}.jsonl", '{"id": "old", "input": "already a case."}')
    return project


def test_failed_turns_become_cases_once(live):
    said = " ".join(live.command("cases", "failed", "--from", "t").out.split())
    cases = read_cases(live.folder, "failed.jsonl", None).values()
    assert ["Where is order 7?", "Sorry.", "And order 8?"] in [
        [one["content"] for one in case.messages] for case in cases
    ]
    assert "example.com" not in (live.root / "failed.jsonl").read_text()
    assert "2 repeat another case" in said
    assert "1 have no input" in said
    assert "Added 0 cases" in " ".join(live.command("cases", "failed", "--from", "t").out.split())


def test_a_condition_reads_further_columns_and_outcomes(live):
    where = "(intent = 'orders' or event = 'Complaint') and arm = 'treatment' and latency_ms > 0"
    assert "3 turns of t" in live.command("cases", "chosen", "--from", "t", "--where", where).out
    assert "The nearest name is intent" in live.command("cases", "chosen", "--from", "t", "--where", "intnt = 'x'").err


def test_a_failed_session_gives_its_last_turn_with_what_production_did(live):
    live.command("cases", "ended", "--from", "t", "--where", "event = 'gave_up'")
    _, case = read_cases(live.folder, "ended.jsonl", None).values()
    assert case.messages[-1]["content"] == "And order 8?"
    observed = case.value("observed")
    assert (observed["output"], observed["outcomes"]) == ("Sorry.", ["gave_up"])
    assert [call["status"] for call in observed["tool_calls"]] == ["error"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "\ufeffID;Input;Expected output\r\n1;Hi;x"),
        ("a.yaml", "# Ours\ncases:\n  - id: 1\n    input: Hi\n"),
        ("a.jsonl", '{"id": 1, "input": "Hi"}'),
    ],
)
def test_cases_are_added_to_the_end_of_any_format(project, name, text):
    talk = [{"role": "user", "content": 'a; "b"\nc'}, {"role": "user", "content": "é"}]
    path = project.write(name, text)
    append_cases(project.folder, name, [{"id": "2", "input_text": "=1+1"}, {"id": "3", "messages": talk}])
    assert path.read_bytes().startswith(text.encode())
    assert [case.messages for case in read_cases(project.folder, name, None).values()][1:] == [
        [{"role": "user", "content": "=1+1"}],
        talk,
    ]


def test_a_file_that_would_not_read_as_before_is_left_alone(project):
    path = project.write("a.yaml", text := "[{id: 1, input: Hi}]")
    with pytest.raises(LiftgateError, match="is unchanged"):
        append_cases(project.folder, "a.yaml", [{"id": "2", "input_text": "x"}])
    assert path.read_text() == text
