"""Making golden cases of a live test's turns."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from liftgate.agent.redaction.filtering import FilterFailure
from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns, unredacted
from liftgate.decide.texts import words
from liftgate.decide.wording import counted
from liftgate.design.cases import Message, as_messages, as_reported, text_of
from liftgate.design.digests import digest
from liftgate.design.offline import OfflineDesign
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.ingest.case_writing import append_cases
from liftgate.ingest.cases import read_cases
from liftgate.progress import Progress
from liftgate.warehouse.questions.chosen_turns import chosen_turns
from liftgate.warehouse.questions.conversations import Conversation, read_conversations
from liftgate.warehouse.questions.selection import Selection
from liftgate.warehouse.transcripts import Transcripts
from liftgate.workflows.questions import asking, condition_of

FAILED = "tool_errors > 0 or unanswered_turns > 0"
ADVICE = "Read new cases before you commit them, because redaction can miss things. Fill in each expected_output."
LEFT_OUT = {
    "silent": "have no input in the transcripts log",
    "earlier": "come before the last turn of a session that was chosen as a whole",
    "repeat": "repeat another case",
    "unfiltered": "could not be redacted",
    "beyond": "are beyond --limit",
}


def add_cases(
    folder: Folder, name: str, source: str, where: str, limit: int, patterns: Sequence[str], progress: Progress
) -> str:
    """Returns what was done."""
    project = load_project(folder)
    design = project.design(name, OfflineDesign)
    project.traffic(source)
    label, seen = _cases_of(folder, name, design)
    patterns = checked_patterns(patterns)
    added, left_out = list[dict[str, Any]](), Counter[str]()
    with (
        asking(folder, source, progress, datetime.now(UTC).date()) as asked,
        closing(TranscriptFilter(patterns)) as filter_,
    ):
        selection = Selection(Transcripts(asked.graded).traffic, condition_of(where))
        turns, by_session = chosen_turns(selection), defaultdict(list)
        for turn in turns:
            # How a session ended says nothing against its first turns. Its last one brings them as its history.
            if selection.reads_sessions and turn.session in by_session:
                left_out["earlier"] += 1
            else:
                by_session[turn.session].append(turn.invocation_id)
        read = zip(read_conversations(selection.traffic, list(by_session)), by_session.values(), strict=True)
        for conversation, turn_id in ((conversation, id_) for conversation, ids in read for id_ in ids):
            if len(added) >= limit:
                left_out["beyond"] = len(turns) - len(added) - left_out.total()
                break
            case = _case(filter_, source, conversation, turn_id)
            if isinstance(case, str) or case["id"] in seen:
                left_out[case if isinstance(case, str) else "repeat"] += 1
            else:
                seen.add(case["id"])
                added.append(case)
    if added:
        append_cases(folder, label, added)
    sentences = [f"{counted(len(added) + left_out.total(), 'turn')} of {source} met the condition `{where}`."]
    sentences += [f"Of them, {count:,} {LEFT_OUT[why]}." for why, count in left_out.items()]
    sentences.append(f"Added {counted(len(added), 'case')} to {label}.")
    return " ".join([*sentences, ADVICE] if added else sentences)


def add_case(folder: Folder, name: str, source: str, conversation: Conversation, turn_id: str) -> str:
    """Add a conversation up to one of its turns, with what production did under `observed`. Return what was done."""
    label, seen = _cases_of(folder, name, load_project(folder).design(name, OfflineDesign))
    if Path(label).suffix.lower() in (".csv", ".tsv"):
        raise LiftgateError(
            f"{label}: a table has no place for what production did. Keep the cases as JSON Lines or YAML."
        )
    with closing(TranscriptFilter(checked_patterns(()))) as filter_:
        case = _case(filter_, source, conversation, turn_id)
    if isinstance(case, str):
        raise LiftgateError(f"Turns that {LEFT_OUT[case]} cannot be cases, and this is one.")
    if case["id"] in seen:
        return f"{label} already has this case, as {case['id']}."
    append_cases(folder, label, [case])
    return f"Added {case['id']} to {label}. {ADVICE}"


def _cases_of(folder: Folder, name: str, design: OfflineDesign) -> tuple[str, set[str]]:
    """Return a golden set's file, and the ids that would repeat its cases."""
    if not (label := design.cases):
        raise LiftgateError(f"{name} has no `cases` to add to. Name a file, such as `cases: golden/support.jsonl`.")
    path = folder.root / label
    existing = read_cases(folder, label, None) if path.exists() and path.read_bytes().strip() else {}
    return label, {*existing, *(_id_of(case.messages) for case in existing.values())}


def _case(filter_: TranscriptFilter, source: str, whole: Conversation, turn_id: str | None) -> dict[str, Any] | str:
    """Return the redacted case of a conversation up to one of its turns, or else the key of LEFT_OUT that says why."""
    history: list[Message] = []
    for turn in whole["turns"]:
        asked, history = _continued(history, turn["input"], turn["output"])
        if turn["invocation_id"] == turn_id and asked:
            break
    else:
        return "silent"
    calls = list(map(as_reported, turn["tool_calls"]))
    observed = {"arm": whole["arm"], "output": turn["output"], "tool_calls": calls}
    observed["outcomes"] = [row["event"] for row in whole["outcomes"]]
    observed["scores"] = {row["grader"]: row["score"] for row in whole["scores"] if row["invocation_id"] == turn_id}
    try:
        kept = filter_.redacted(unredacted({"user_id": whole["user_id"], "said": asked, "observed": observed}))
    except FilterFailure:
        return "unfiltered"
    messages, session = json.loads(kept["said"]), digest(source, whole["user_id"], whole["session_id"])
    said: dict[str, Any] = {"messages": messages} if messages[1:] else {"input_text": text_of(messages[0]["content"])}
    origin = {"source": source, "conversation": session, "observed": json.loads(kept["observed"])}
    return {"id": _id_of(messages), **said, "expected_output": None, **origin}


def _continued(history: list[Message], asked: str | None, answer: str | None) -> tuple[list[Message], list[Message]]:
    """Return what was said up to a turn's answer, and what was said with it."""
    if not asked:
        return [], history
    # A service may log the whole conversation as each turn's input.
    messages = as_messages(asked) or [*history, {"role": "user", "content": asked}]
    return messages, [*messages, *([{"role": "assistant", "content": answer}] if answer else [])]


def _id_of(messages: Sequence[Message]) -> str:
    """The same for conversations in which the user said the same words."""
    said = [words(text_of(message.get("content"))) for message in messages if message["role"] == "user"]
    return f"live-{digest(said)[:10]}"
