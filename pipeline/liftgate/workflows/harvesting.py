"""Making golden cases of a live test's turns."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from liftgate.agent.redaction.filtering import FilterFailure
from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns, unredacted
from liftgate.decide.texts import words
from liftgate.decide.wording import counted
from liftgate.design.cases import Message, as_messages, text_of
from liftgate.design.digests import digest
from liftgate.design.expressions import Expression
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Folder, load_project
from liftgate.design.row_columns import FACT_COLUMNS
from liftgate.errors import LiftgateError
from liftgate.ingest.case_writing import append_cases
from liftgate.ingest.cases import read_cases
from liftgate.progress import Progress
from liftgate.warehouse.chosen_turns import JOINED, SessionTurn, exposure_columns, session_turns
from liftgate.warehouse.requirements import absent_column
from liftgate.warehouse.transcripts import Transcripts, Turn
from liftgate.workflows.run import locked_run

FAILED = "tool_errors > 0 or unanswered_turns > 0"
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
    if not (label := design.cases):
        raise LiftgateError(f"{name} has no `cases` to add to. Name a file, such as `cases: golden/support.jsonl`.")
    path, patterns = folder.root / label, checked_patterns(patterns)
    existing = read_cases(folder, label, None) if path.exists() and path.read_bytes().strip() else {}
    turns, texts = _read(folder, source, where, progress)
    seen = {*existing, *(_id_of(case.messages) for case in existing.values())}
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
            said = {"messages": messages} if messages[1:] else {"input_text": text_of(messages[0]["content"])}
            conversation = digest(source, turn.user_id, turn.session_key)
            added.append({"id": id_, **said, "expected_output": None, "source": source, "conversation": conversation})
    if added:
        append_cases(folder, label, added)
    sentences = [f"{counted(len(added) + left_out.total(), 'turn')} of {source} met the condition `{where}`."]
    sentences += [f"Of them, {count:,} {LEFT_OUT[why]}." for why, count in left_out.items()]
    sentences.append(f"Added {counted(len(added), 'case')} to {label}.")
    advice = "Read them before you commit them, because redaction can miss things. Fill in each expected_output."
    return " ".join([*sentences, *[advice] * bool(added)])


def _read(folder: Folder, source: str, where: str, progress: Progress) -> tuple[list[SessionTurn], dict[int, Turn]]:
    try:
        condition = Expression(where)
    except ValueError as error:
        raise LiftgateError(f"--where: {error}") from None
    further = exposure_columns(condition, load_project(folder).settings)
    with locked_run(folder, datetime.now(UTC).date(), progress, also_read=tuple(further)) as run:
        if source in run.archived:
            raise LiftgateError(
                f"{source} is archived, so its turns are not read. Run `liftgate archive {source} --undo`."
            )
        run.ingest("exposures")
        with run.engine.connect() as connection:
            known, settings = [*JOINED, *FACT_COLUMNS["turns"]], run.project.settings.of_log("exposures")
            if problem := absent_column(connection, settings, "exposures", further, or_else=known):
                raise LiftgateError(f"--where: {problem}")
        # The users are read through a view, which Spark keeps for one session.
        run.require_passed(run.build(even_if_built=run.project.settings.engine == "spark"))
        transcripts = Transcripts(run.engine, run.plan, next(one for one in run.plan.experiments if one.name == source))
        try:
            turns = session_turns(transcripts, condition)
        except ValueError as error:
            raise LiftgateError(f"--where: {error}") from None
        with_text = set(transcripts.keys()) & {turn.key for turn in turns}
        return turns, {turn.key: turn for turn in transcripts.turns(sorted(with_text))}


def _conversations(turns: Sequence[SessionTurn], texts: dict[int, Turn]) -> Iterator[tuple[SessionTurn, list[Message]]]:
    """Each chosen turn with what was said up to its answer, newest first."""
    histories: dict[tuple[int, int], list[Message]] = defaultdict(list)
    found = []
    for turn in turns:
        text, session = texts.get(turn.key), (turn.user_key, turn.session_key)
        asked = []
        if text and text.input:
            # A service may log the whole conversation as each turn's input.
            asked = as_messages(text.input) or [*histories[session], {"role": "user", "content": text.input}]
            histories[session] = [*asked, *([{"role": "assistant", "content": text.output}] if text.output else [])]
        if turn.is_chosen:
            found.append((turn, asked))
    return reversed(found)


def _id_of(messages: Sequence[Message]) -> str:
    """The same for conversations in which the user said the same words."""
    return f"live-{digest([words(text_of(one.get('content'))) for one in messages if one['role'] == 'user'])[:10]}"
