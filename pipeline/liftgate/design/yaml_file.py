"""Reading a YAML file into a model, with errors that name the file, the line, the key and the fix."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from liftgate.design.fields import KeyProblem, Unquoted, choices
from liftgate.errors import LiftgateError

MAX_BYTES = 256 * 1024
MAX_VALUES = 20_000
# Leaves room for a long prompt that every case shares.
MAX_EXPANSION = 1_000
MAX_PROBLEMS_SHOWN = 5

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[str | int, ...]

EXAMPLES = {
    "kind": "online",
    "arms": "{control: 0.5, treatment: 0.5}",
    "start": "2026-03-02",
    "end": "2026-03-15",
    "steps": "[{share: 0.01, hours: 6}, {share: 0.5, hours: 48}]",
    "variants": "{control: v1, treatment: v2}",
    "outcome_window": "72h",
    "better": "higher",
    "from": "tool_calls",
    "among": "{from: tool_calls, where: \"tool = 'issue_refund'\"}",
    "cuped": "{days: 14}",
    "cap": "{quantile: 0.999}",
    "min_effect": "{absolute: 0.02}",
    "guardrails": "{cost_per_session: {relative: 0.10}}",
    "metrics": "{turns_per_session: {numerator: turns, denominator: sessions, better: lower}}",
    "exclude": "[{from: 2026-03-09, to: 2026-03-09, reason: The export was down.}]",
    "prices": "{flash-001: {input: 0.30, output: 2.50}}",
}


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the model to read, so that an arm `off` or a salt `007` stays what was typed."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_TextLoader.add_constructor(
    "tag:yaml.org,2002:str", lambda _, node: node.value if getattr(node, "style", True) else Unquoted(node.value)
)


def read_model(
    path: Path,
    label: str,
    model: type[Model] | Mapping[str, type[Model]],
    defaults: Mapping[str, str] | None = None,
    context: object = None,
) -> Model:
    """Read `path`, which messages call `label`. Among several models, the file's `kind` chooses."""
    given, lines = parse(path, label)
    if isinstance(model, Mapping):
        if (kind := str(given.get("kind") or "")) not in model:
            found = f"found {kind!r}" if kind else "is missing"
            raise LiftgateError(f"{_place(label, lines, ('kind',))}: {found}. {choices(kind, list(model))}")
        model = model[kind]
    given |= {key: value for key, value in (defaults or {}).items() if given.get(key) is None}
    return validated(model, given, label, lines, context)


def validated(model: type[Model], given: object, label: str, lines: dict[Key, int], context: object = None) -> Model:
    try:
        return model.model_validate(given, context=context)
    except ValidationError as error:
        problems = [_describe(label, lines, problem) for problem in error.errors()[:MAX_PROBLEMS_SHOWN]]
        raise LiftgateError("\n".join(problems)) from None


def parse(path: Path, label: str) -> tuple[dict[str, Any], dict[Key, int]]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LiftgateError(f"{label}: is larger than the limit of {MAX_BYTES // 1024} KB. Shorten it.")
        return parse_text(path.read_bytes(), label)
    except OSError as error:
        raise LiftgateError(f"{label}: cannot be read ({error.strerror}). Check the file.") from None


def parse_text(text: bytes | str, label: str) -> tuple[dict[str, Any], dict[Key, int]]:
    try:
        loader = _TextLoader(text)
        root = loader.get_single_node()
        if root is None or root.tag.endswith(":null"):
            return {}, {}
        if not isinstance(root, yaml.MappingNode):
            raise LiftgateError(f"{label}: is not a mapping. Write one `key: value` a line.")
        lines = _key_lines(root, label)
        return loader.construct_document(root), lines
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = "Indent with spaces, close every bracket, and put text that contains `: ` or starts with `*` in quotes."
        raise LiftgateError(f"{label}{place}: is not valid YAML ({error.problem}). {fix}") from None
    except yaml.YAMLError:
        raise LiftgateError(f"{label}: is not UTF-8 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError) as error:
        raise LiftgateError(f"{label}: is not plain YAML ({error}). Remove its tags and deep nesting.") from None


def read_texts(path: Path, label: str) -> Any:
    """A whole document of any size, its scalars as text."""
    loader = _TextLoader(content := path.read_bytes())
    if (root := loader.get_single_node()) is None:
        return None
    _expanded_size(root, label, MAX_BYTES + MAX_EXPANSION * len(content), {})
    return loader.construct_document(root)


def _expanded_size(node: yaml.Node, label: str, most: int, known: dict[yaml.Node, int]) -> int:
    """The characters that a node holds once its aliases are written out. Each node is visited once."""
    if isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value)
    if node not in known:
        known[node] = 1 + sum(_expanded_size(child, label, most, known) for *_, child in _children(node, (), label))
        if known[node] > most:
            raise LiftgateError(
                f"{label}, line {node.start_mark.line + 1}: its aliases (*NAME) make it over {MAX_EXPANSION:,} times "
                "as large as the file. Write the values out, or nest fewer aliases."
            )
    return known[node]


def _children(node: yaml.Node, key: Key, label: str) -> Iterator[tuple[Key, int, yaml.Node]]:
    """Each child with its key and line. Refuses repeated keys, of which YAML would silently keep the last."""
    seen = set()
    for position, item in enumerate(node.value):
        marker, child = item if isinstance(node, yaml.MappingNode) else (item, item)
        if marker is not child and not isinstance(marker, yaml.ScalarNode):
            raise ValueError(f"the key on line {marker.start_mark.line + 1} is not text")
        below = (*key, marker.value.strip() if isinstance(node, yaml.MappingNode) else position)
        line = marker.start_mark.line + 1
        if below in seen:
            raise LiftgateError(f"{label}, line {line}, key {_dotted(below)}: is given twice. Keep one.")
        seen.add(below)
        yield below, line, child


def _key_lines(root: yaml.Node, label: str) -> dict[Key, int]:
    lines: dict[Key, int] = {}
    pending: list[tuple[Key, yaml.Node]] = [((), root)]
    while pending:
        key, node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        for below, line, child in _children(node, key, label):
            lines[below] = line
            pending.append((below, child))
        if len(lines) > MAX_VALUES or len(key) > 30:
            raise LiftgateError(f"{label}: nests too deeply or has over {MAX_VALUES:,} values. Shorten it.")
    return lines


def _dotted(key: Key) -> str:
    return ".".join(str(part + 1 if isinstance(part, int) else part) for part in key)


def _describe(label: str, lines: dict[Key, int], problem: ErrorDetails) -> str:
    cause = problem.get("ctx", {}).get("error")
    key = (*problem["loc"], *(cause.key if isinstance(cause, KeyProblem) else ()))
    return f"{_place(label, lines, key)}: {_message(problem, key)}"


def place_of(path: Path, label: str, key: Key) -> str:
    """The file, line and key, for a problem that shows only once the logs are read."""
    return _place(label, parse(path, label)[1], key)


def _place(label: str, lines: dict[Key, int], key: Key) -> str:
    line = next((lines[key[:depth]] for depth in range(len(key), 0, -1) if key[:depth] in lines), None)
    return f"{label}{f', line {line}' if line else ''}, key {_dotted(key)}"


def _message(problem: ErrorDetails, key: Key) -> str:
    context, given = problem.get("ctx", {}), problem["input"]
    example = f", such as `{key[-1]}: {EXAMPLES[str(key[-1])]}`" if key and key[-1] in EXAMPLES else ""
    shows_input = isinstance(given, str) and not isinstance(context.get("error"), KeyProblem)
    found = f"found {given[:60]!r}; " if shows_input else ""
    if key == ("arms",) and (problem["type"] == "tuple_type" or context.get("min_length") == 1):
        example = ", such as `arms: [v1, v2]`"
    match problem["type"]:
        case "value_error":
            return f"{found}{context['error']}"
        case "missing":
            return f"is missing. Add it{example}."
        case "model_type" | "dict_type":
            if key[0] == "guardrails" and len(key) == 2:
                example = ", such as {relative: 0.10} or {absolute: 0.005}"
            return f"{found}write keys and values here{example}."
        case "tuple_type":
            return f"{found}write a list here{example}."
        case "float_parsing" | "float_type":
            return f"{found}write a number, such as 0.05."
        case "too_short":
            return f"list at least {context['min_length']}{example}."
        case "too_long":
            return f"is over the limit. List at most {context['max_length']}."
    return found + problem["msg"].replace("Input should", "it must").replace("String should", "it must") + "."
