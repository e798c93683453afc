"""The contents of liftgate.yaml."""

import re
from datetime import UTC, date, datetime, timedelta
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from liftgate.design.calendar import midnight_us
from liftgate.design.contracts import Contracts
from liftgate.design.expressions import Expression
from liftgate.design.fields import (
    Duration,
    KeyProblem,
    Names,
    Prose,
    ProseList,
    Section,
    Text,
    Window,
    Zone,
    as_list,
    choices,
    fold,
)
from liftgate.design.log_columns import LOG_COLUMNS, column_key
from liftgate.design.metrics import Metric
from liftgate.design.outside_sources import DatabaseSettings, TraceSettings, is_in_store, is_remote, require_store
from liftgate.design.prices import ModelPrices
from liftgate.design.rubrics import JudgedGrader
from liftgate.design.stages import STAGE_NAMES, Stage

OPENAI_KEY = "OPENAI_API_KEY"
MAX_CLOCK_SKEW = timedelta(hours=12)
COUNTING_KEYS = {"copies", "join", "clock_skew"}
"""Keys of a log that change how its rows are counted, and not how its files are read."""
RECORDED_KEYS = COUNTING_KEYS | {"where", "computed", "database"}
"""Keys of a log whose changes are on record."""
OUTCOME_KEYS = {"join", "clock_skew"}


def _size(size: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)? ?[MGT]i?B", size, re.IGNORECASE):
        raise ValueError("write a size with its unit, such as 3GB or 800MB.")
    return size


def _store(url: str) -> str:
    require_store((), url)
    return url.rstrip("/")


def _spellings(value: Any) -> Any:
    # YAML reads a bare null in the list as nothing, but it is the word that was meant.
    listed = as_list(value)
    return ["null" if item is None else item for item in listed] if isinstance(listed, list) else value


def _stage(value: Any) -> Any:
    """Also as `liftgate status` spells it."""
    return next((stage for stage, name in STAGE_NAMES.items() if name == value), value)


class LogSettings(Section):
    path: ProseList = ()
    database: DatabaseSettings | None = None
    columns: dict[Text, Text] = Field(default_factory=dict)
    constants: dict[Text, Text] = Field(default_factory=dict)
    computed: Annotated[dict[Text, Expression], Field(max_length=50)] = Field(default_factory=dict)
    where: Expression | None = None
    null_values: Annotated[tuple[Prose, ...], BeforeValidator(_spellings), Field(max_length=100)] = ()
    ok_values: Annotated[Names, Field(max_length=100)] = ()
    timezone: Zone = "UTC"
    timestamp_format: Text | None = None
    decimal_separator: Literal[".", ","] | None = None
    encoding: Literal["utf-8", "utf-16", "latin-1", "windows-1252"] = "utf-8"
    copies: Literal["earliest", "latest"] | None = None
    join: Literal["user", "session"] = "user"
    clock_skew: Duration = timedelta(0)

    @property
    def expressions(self) -> dict[tuple[str, ...], Expression]:
        """By their key, in the order in which they are worked out."""
        computed: dict[tuple[str, ...], Expression] = {("computed", name): sql for name, sql in self.computed.items()}
        return computed | ({("where",): self.where} if self.where else {})

    def own_name(self, log: str, name: str) -> str | None:
        """Liftgate's name for a column that is called by either of its names. None for a further column."""
        known = {column_key(column): column for column in LOG_COLUMNS[log]}
        mapped = (column_key(column) for column, given in self.columns.items() if column_key(given) == column_key(name))
        return next((known[key] for key in (column_key(name), *mapped) if key in known), None)

    @property
    def successes(self) -> tuple[str, ...]:
        """The statuses that are no failure, in the form in which they are compared."""
        return tuple(map(fold, ("ok", *self.ok_values)))

    def is_ok(self, status: object) -> bool:
        """A row without a status has succeeded."""
        text = "" if status is None else str(status).strip()
        return text in ("", *self.null_values) or fold(text) in self.successes


def is_web_address(url: str) -> bool:
    return re.fullmatch(r"https?://[^\s/]+\S*", url, re.IGNORECASE) is not None


def _as_webhook(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


class Webhook(Section):
    url: Prose | None = None
    url_env: Text | None = None

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env) or (self.url and not is_web_address(self.url)):
            # A KeyProblem, so that the message does not repeat a secret address.
            raise KeyProblem((), "give an http or https address, or {url_env: NAME} for a variable that contains one.")
        return self


class Endpoint(Section):
    """A model behind an OpenAI-compatible API. The key is only ever named."""

    model: Text
    base_url: Prose | None = None
    api_key_env: Text | None = None

    @property
    def key_variable(self) -> str | None:
        """The variable whose value it is sent as its key. A `base_url` gets only the one that it names."""
        return self.api_key_env or (None if self.base_url else OPENAI_KEY)


class SparkSettings(Section):
    master: Text = "local[*]"
    warehouse: Prose | None = None
    options: dict[Text, Prose] = Field(default_factory=dict)
    start_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300

    @model_validator(mode="after")
    def _options_are_sparks(self) -> Self:
        for name in self.options:
            if key := {"spark.master": "master", "spark.sql.warehouse.dir": "warehouse"}.get(name):
                raise KeyProblem(("options", name), f"set this as spark.{key}, beside options.")
            if not name.startswith("spark."):
                raise KeyProblem(("options", name), "give Spark's whole name for it, such as spark.executor.memory.")
        return self


class ProductionSettings(Section):
    outcome_window: Window = timedelta(days=1)
    session_gap: Window | None = None
    timezone: Zone = "UTC"
    graders: Annotated[dict[Text, JudgedGrader], Field(max_length=50)] = Field(default_factory=dict)
    graded_turns_a_day: Annotated[int, Field(ge=1, le=100_000)] | None = None


class Settings(Section):
    prices: dict[Text, ModelPrices] = Field(default_factory=dict)
    logs: dict[Text, LogSettings] = Field(default_factory=dict)
    store: Annotated[Prose, AfterValidator(_store)] | None = None
    traces: TraceSettings = TraceSettings()
    metrics: dict[Text, Metric] = Field(default_factory=dict)
    contracts: Contracts = Field(default_factory=dict)
    production: ProductionSettings = ProductionSettings()
    webhook: Annotated[Webhook | None, BeforeValidator(_as_webhook)] = None
    judge: Endpoint | None = None
    rewriter: Endpoint | None = None
    require_stages: Annotated[tuple[Annotated[Stage, BeforeValidator(_stage)], ...], BeforeValidator(as_list)] = ()
    raw_text_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    memory_limit: Annotated[str, AfterValidator(_size)] | None = None
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark: SparkSettings = SparkSettings()

    @model_validator(mode="after")
    def _known_logs(self) -> Self:
        for log, settings in self.logs.items():
            if log not in LOG_COLUMNS:
                raise KeyProblem(("logs", log), f"unknown log. {choices(log, list(LOG_COLUMNS))}")
            for pattern in self.copied_paths(log):
                if not is_in_store(pattern):
                    raise KeyProblem(("logs", log, "path"), "is not on this machine. Mount it, or set `engine: spark`.")
                require_store(("logs", log, "path"), pattern)
            if log != "outcomes" and (misplaced := sorted(OUTCOME_KEYS & settings.model_fields_set)):
                raise KeyProblem(("logs", log, misplaced[0]), "is only for outcomes. Move it to logs.outcomes.")
            if settings.clock_skew > MAX_CLOCK_SKEW:
                raise KeyProblem(("logs", log, "clock_skew"), "use at most 12h. For another zone, set `timezone`.")
            known = {column_key(name): name for name in LOG_COLUMNS[log]}
            for section in ("columns", "constants", "computed"):
                for name in getattr(settings, section):
                    # Further columns are allowed, but a near miss would silently leave a known one empty.
                    close = get_close_matches(column_key(name), known, n=1, cutoff=0.85)
                    if close and close[0] != column_key(name):
                        raise KeyProblem(("logs", log, section, name), f"unknown column. Use {known[close[0]]}.")
        return self

    @property
    def text_from(self) -> date:
        """Users' text from before this day has expired."""
        return datetime.now(UTC).date() - timedelta(self.raw_text_days) if self.raw_text_days else date.min

    @property
    def text_from_us(self) -> int:
        return midnight_us(self.text_from) if self.raw_text_days else 0

    def spark_paths(self, log: str) -> list[str]:
        """Those that Spark reads in place. Its name for Azure is abfss, so it cannot read az."""
        paths = self.of_log(log).path if self.engine == "spark" else ()
        return [pattern for pattern in paths if is_remote(pattern) and not pattern.startswith("az://")]

    def copied_paths(self, log: str) -> list[str]:
        """Those whose files a run copies to this machine."""
        return [path for path in self.of_log(log).path if is_remote(path) and path not in self.spark_paths(log)]

    def of_log(self, log: str) -> LogSettings:
        return self.logs.get(log, LogSettings())
