"""Arms that a feature flag gave, as traces and the Logger record them."""

import pyarrow.parquet as pq

from helpers.traces import CALL, configure, copied, copy_sources, line, span
from liftgate import Logger


def flagged(user, trace, **result):
    given = {"feature_flag.key": "triage"} | {f"feature_flag.result.{key}": value for key, value in result.items()}
    event = {"name": "feature_flag.evaluation", "attributes": span(1, None, given)["attributes"]}
    return span(1, None, {"user.id": user}, trace=trace) | {"events": [event]}


def test_a_flag_event_is_an_assignment_and_only_a_trace_with_a_call_is_a_turn(project):
    configure(project, traces={"path": "traces"})
    traces = [
        line(flagged("chats", 1, variant="treatment"), span(2, 1, CALL, trace=1)),
        line(flagged("browses", 2, value="True")),
        line(flagged("prompted", 3, value="You are a private prompt."), span(2, 1, CALL, trace=3)),
    ]
    project.write("traces/a.jsonl", "".join(traces))
    copy_sources(project)
    assert copied(project, "assignments", "user_id", "experiment", "arm") == [
        ("browses", "triage", "true"),
        ("chats", "triage", "treatment"),
    ]
    assert copied(project, "exposures", "user_id", "arm") == [("chats", None), ("prompted", None)]


def test_the_logger_writes_assignments(tmp_path):
    with Logger(tmp_path) as logger:
        logger.assignment(7, "triage", "control", plan="paid")
    (path,) = tmp_path.glob("logs/assignments/**/*.parquet")
    (row,) = pq.read_table(path).to_pylist()
    assert (row["user_id"], row["experiment"], row["arm"], row["plan"]) == ("7", "triage", "control", "paid")
