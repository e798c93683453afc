"""Making golden cases of a live test's turns."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from liftgate.agent.redaction.filtering import FilterFailure
from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns, unredacted
from liftgate.decide.texts import words
from liftgate.decide.wording import counted
from liftgate.design.cases import Message, as_messages, parsed, text_of
from liftgate.design.digests import digest
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.ingest.case_writing import append_cases
from liftgate.ingest.cases import read_cases
from liftgate.progress import Progress
from liftgate.warehouse.questions.chosen_turns import SessionTurn, session_turns
from liftgate.warehouse.questions.conversations import Conversation
from liftgate.warehouse.questions.selection import Selection
from liftgate.warehouse.transcripts import Transcripts, Turn
from liftgate.workflows.questions import asking, condition_of

FAILED = "tool_errors > 0 or unanswered_turns > 0"
ADVICE = "Read new cases before you commit them, because redaction can miss things. Fill in each expected_output."
LEFT_OUT = {
    "silent": "have no input in the transcripts log",
    "repeat": "repeat another case",
    "unfiltered": "could not be redacted",
    "beyond": "are beyond --limit",
}


def add_cases(
    folder: Folder, name: str, source: str, where: str, limit: int, patterns: Sequence[str], progress: Progress
) -> str:
    """Returns what was done."""
    project = load_project(folder)
    design, _ = project.design(name, OfflineDesign), project.design(source, OnlineDesign)
    (label, seen), patterns = _cases_of(folder, name, design), checked_patterns(patterns)
    turns, texts = _read(folder, source, where, progress)
    added, left_out = list[dict[str, Any]](), Counter[str]()
    with closing(TranscriptFilter(patterns)) as filter_:
        for turn, messages in _conversations(turns, texts):
            if not messages or len(added) >= limit:
                left_out["beyond" if messages else "silent"] += 1
                continue
            try:
                messages = json.loads(filter_.redacted(unredacted({"user_id": turn.user_id, "said": messages}))["said"])
            except FilterFailure:
                left_out["unfiltered"] += 1
                continue
            if (id_ := _id_of(messages)) in seen:
                left_out["repeat"] += 1
                continue
            seen.add(id_)
            added.append(_case(messages, source, digest(source, turn.user_id, turn.session_key)))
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
    history: list[Message] = []
    for turn in conversation["turns"]:
        asked, history = _continued(history, turn["input"], turn["output"])
        if turn["invocation_id"] == turn_id and asked:
            break
    else:
        raise LiftgateError("That turn has no input in the transcripts log, so it cannot be a case.")
    calls = [
        {"tool": call["tool"], "status": call["status"]}
        | {key: parsed(call[key]) or call[key] for key in ("arguments", "result") if call.get(key)}
        for call in turn["tool_calls"]
    ]
    observed = {"arm": conversation["arm"], "output": turn["output"], "tool_calls": calls}
    observed["outcomes"] = [row["event"] for row in conversation["outcomes"]]
    observed["scores"] = {
        row["grader"]: row["score"] for row in conversation["scores"] if row["invocation_id"] == turn_id
    }
    with closing(TranscriptFilter(checked_patterns(()))) as filter_:
        try:
            kept = filter_.redacted(
                unredacted({"user_id": conversation["user_id"], "said": asked, "observed": observed})
            )
        except FilterFailure:
            raise LiftgateError("The conversation could not be redacted, so it was not added.") from None
    session = digest(source, conversation["user_id"], conversation["session_id"])
    case = _case(json.loads(kept["said"]), source, session) | {"observed": json.loads(kept["observed"])}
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


def _case(messages: Sequence[Message], source: str, conversation: str) -> dict[str, Any]:
    said: dict[str, Any] = {"messages": messages} if messages[1:] else {"input_text": text_of(messages[0]["content"])}
    return {"id": _id_of(messages), **said, "expected_output": None, "source": source, "conversation": conversation}


def _continued(history: list[Message], asked: str | None, answer: str | None) -> tuple[list[Message], list[Message]]:
    """Return what was said up to a turn's answer, and what was said with it."""
    if not asked:
        return [], history
    # A service may log the whole conversation as each turn's input.
    messages = as_messages(asked) or [*history, {"role": "user", "content": asked}]
    return messages, [*messages, *([{"role": "assistant", "content": answer}] if answer else [])]


def _read(folder: Folder, source: str, where: str, progress: Progress) -> tuple[list[SessionTurn], dict[int, Turn]]:
    condition = condition_of(where)
    with asking(folder, source, progress, datetime.now(UTC).date()) as asked:
        transcripts = Transcripts(asked.graded)
        turns = session_turns(Selection(transcripts.traffic, condition))
        with_text = set(transcripts.keys()) & {turn.key for turn in turns}
        return turns, {turn.key: turn for turn in transcripts.turns(sorted(with_text))}


def _conversations(turns: Sequence[SessionTurn], texts: dict[int, Turn]) -> Iterator[tuple[SessionTurn, list[Message]]]:
    """Each chosen turn with what was said up to its answer, newest first."""
    histories: dict[tuple[int, int], list[Message]] = defaultdict(list)
    found = []
    for turn in turns:
        text, session = texts.get(turn.key), (turn.user_key, turn.session_key)
        asked, histories[session] = _continued(
            histories[session], *((text.input, text.output) if text else (None, None))
        )
        if turn.is_chosen:
            found.append((turn, asked))
    return reversed(found)


def _id_of(messages: Sequence[Message]) -> str:
    """The same for conversations in which the user said the same words."""
    return f"live-{digest([words(text_of(one.get('content'))) for one in messages if one['role'] == 'user'])[:10]}"
