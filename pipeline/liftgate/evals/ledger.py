"""The rows that the runner has logged. Each is on disk the moment it is paid for."""

import json
import os
from collections import defaultdict
from datetime import datetime
from typing import Any

from liftgate.design.fields import fold
from liftgate.design.log_columns import TEXTS
from liftgate.design.project import Folder
from liftgate.design.secrets import secret_values
from liftgate.logs.writer import ORDER, read_rows, to_table, write_rows

Row = dict[str, Any]


class Ledger:
    """Use it only while holding the runner's lock."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        # Among the logs, because .liftgate/ may be deleted. Its name keeps the pipeline from reading it.
        self.journal = folder.own_rows("trials") / "_journal.jsonl"
        self.secret_names = set[str | None]()
        self.flush()
        self.trials: dict[tuple[str | None, ...], Row] = {}
        self.scores: dict[tuple[str, str, str | None], Row] = {}
        self.grades_by_key: dict[str, Row] = {}
        self.calls: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
        for log in ("trials", "scores", "model_calls", "tool_calls"):
            for row in sorted(read_rows(folder.own_rows(log)), key=lambda row: row["ts"]):
                self._index(log, row)

    def of(self, experiment: str) -> list[Row]:
        """Oldest first."""
        return [row for row in self.trials.values() if row["experiment"] == experiment]

    def calls_of(self, log: str, trial: Row) -> list[Row]:
        return list(self.calls.get((log, trial["invocation_id"]), {}).values())

    def redact(self, text: str) -> str:
        """Servers and exceptions quote the keys that they were given."""
        for secret in secret_values(os.environ, *filter(None, self.secret_names)):
            # A state or a tool's arguments are JSON, which escapes a password's quotes.
            for form in (secret, *(json.dumps(secret, ensure_ascii=only)[1:-1] for only in (True, False))):
                text = text.replace(form, "[redacted]")
        return text

    def add(self, **logs: list[Row]) -> None:
        """All of these or, after a kill, none."""
        clean = {
            log: [
                {name: self.redact(v) if isinstance(v, str) and name in TEXTS else v for name, v in row.items()}
                for row in rows
            ]
            for log, rows in logs.items()
        }
        self.journal.parent.mkdir(parents=True, exist_ok=True)
        with self.journal.open("a", encoding="ascii") as file:
            file.write(json.dumps(clean, default=datetime.isoformat) + "\n")
        for log, rows in clean.items():
            for row in rows:
                self._index(log, row)

    def flush(self) -> None:
        """Moves the journal into the logs. A kill in between repeats rows, which count once."""
        if not self.journal.exists():
            return
        # What follows the last line end was cut short.
        entries = [json.loads(line) for line in self.journal.read_text("ascii").split("\n")[:-1]]
        for log in ORDER:
            logged = (row for entry in entries for row in entry.get(log, []))
            if rows := [row | {"ts": datetime.fromisoformat(row["ts"])} for row in logged]:
                write_rows(self.folder.own_rows(log), to_table(log, rows))
        self.journal.unlink()

    def _index(self, log: str, row: Row) -> None:
        if log == "trials":
            self.trials[row["experiment"], row["arm"], row["invocation_id"], row.get("draw_series")] = row
        elif log != "scores":
            self.calls[log, row["invocation_id"]][row["call_id"]] = row
        else:
            key = row["invocation_id"], fold(row["grader"]), row.get("rubric_digest")
            self.scores.pop(key, None)
            if row["score"] is not None:
                self.scores[key] = self.grades_by_key[row.get("content_key") or ""] = row
