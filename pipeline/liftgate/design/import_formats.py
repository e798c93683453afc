"""The formats that Liftgate imports. This is the only list of them."""

from typing import NamedTuple


class ImportFormat(NamedTuple):
    module: str
    """In logs/importers. It is named and not imported, so that the settings and the command's help stay light."""
    is_trace: bool = False
    """Whether a turn's records can lie in several files. Its module then has `gather` as well as `read`."""


IMPORT_FORMATS = {
    "inspect": ImportFormat("inspect_ai"),
    "promptfoo": ImportFormat("promptfoo"),
    "tau-bench": ImportFormat("tau_bench"),
    "otel": ImportFormat("otel", is_trace=True),
    "langfuse": ImportFormat("langfuse", is_trace=True),
    "adk-events": ImportFormat("adk_events", is_trace=True),
}
TRACE_FORMATS = [name for name, format_ in IMPORT_FORMATS.items() if format_.is_trace]
