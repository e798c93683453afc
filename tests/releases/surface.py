"""The public surface of the Liftgate that is installed, as facts that can be compared with a release's."""

import importlib
import inspect
import json
import os
import re
from collections import defaultdict
from unittest.mock import patch

import dagster as dg

from releases.public import output_of, query

MODULES = ("liftgate", "liftgate.adk", "liftgate.testing")
LOCATION = "liftgate.orchestration.location"
PROTOCOLS = ("__enter__", "__exit__", "__call__", "__iter__")
# These pages are about Liftgate's own code.
NOT_FOR_USERS = ("architecture.md", "benchmarks.md", "compatibility.md", "models.md")
# The words with which facts are put. Any other word in a fact is a name.
GRAMMAR = {"at", "position", "by", "keyword", "variadic", "positional", "argument", "arguments", "with", "a", "value"}
GRAMMAR |= {"takes", "key", "design", "settings", "log", "table", "job", "schedule", "sensor", "asset", "of"}
# In Markdown, these are a block of code, inline code, a table's row and a heading.
NAMING = re.compile(r"```.*?```|`.*?`|^[|#][^\n]*", re.S | re.M)


class Surface:
    """What is offered may only grow. What a function, command, key or log requires may only shrink."""

    def __init__(self):
        self.offers, self.requires = defaultdict(set), {}

    def as_json(self):
        return {part: {key: sorted(facts) for key, facts in sorted(one.items())} for part, one in vars(self).items()}


def surface_of(project, docs):
    """`project` has been published, and `docs` is the folder of the same version's pages."""
    surface = Surface()
    _python(surface)
    _commands(surface)
    _json_output(surface, project)
    for subject in ("design", "settings"):
        schema = json.loads(output_of("schema", subject))
        _keys(surface, subject, schema, schema.get("$defs", {}))
    _logs(surface, (docs / "logs.md").read_text())
    _tables(surface, project)
    _dagster(surface, project, (docs / "running.md").read_text())
    return surface.as_json()


def documented(surface, docs):
    """Keeps the facts whose names the user docs all show."""
    pages = [docs.parent / "README.md", *(page for page in docs.glob("*.md") if page.name not in NOT_FOR_USERS)]
    naming = " ".join(text for page in pages for text in NAMING.findall(page.read_text()))
    shown = {*GRAMMAR, *PROTOCOLS, *_names(naming)}
    offers = {
        owner: [fact for fact in facts if _names(fact) <= shown]
        for owner, facts in surface["offers"].items()
        if _names(owner) <= shown
    }
    return {"offers": offers, "requires": {key: names for key, names in surface["requires"].items() if key in offers}}


def _names(text):
    """A column's type is in capitals, and is no name."""
    return {word for word in re.findall(r"[^\W\d]\w*", text) if not word.isupper()}


def breaks(released, today):
    gone = [
        f"{owner} no longer offers: {fact}"
        for owner, facts in released["offers"].items()
        for fact in facts
        if fact not in today["offers"].get(owner, ())
    ]
    demanded = [
        f"{owner} now requires: {name}"
        for owner, names in released["requires"].items()
        for name in today["requires"].get(owner, ())
        if name not in names
    ]
    return gone + demanded


def _python(surface):
    for module in map(importlib.import_module, MODULES):
        surface.offers[module.__name__] |= set(module.__all__)
        for name in module.__all__:
            owner, value = f"{module.__name__}.{name}", getattr(module, name)
            if not (inspect.isclass(value) and issubclass(value, Exception)):
                add_signature(surface, owner, value)
            for member in _members(value) if inspect.isclass(value) else ():
                surface.offers[owner].add(f".{member}")
                if callable(method := getattr(value, member, None)) and member not in PROTOCOLS:
                    add_signature(surface, f"{owner}.{member}", method)


def _members(cls):
    """Methods, properties and fields, without those that another library's base class defines."""
    ours = [base for base in cls.__mro__ if base.__module__.split(".")[0] == "liftgate"]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    names -= {name for base in cls.__mro__ if base not in ours for name in dir(base)}
    return [name for name in names if not name.startswith("_") or name in PROTOCOLS]


def add_signature(surface, owner, function):
    offers, requires = surface.offers[owner], surface.requires.setdefault(owner, set())
    for position, (name, one) in enumerate(inspect.signature(function).parameters.items()):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            offers.add(f"{one.kind.description} arguments")
            continue
        if name == "self":
            continue
        if one.kind is not one.KEYWORD_ONLY:
            offers.add(f"{name} at position {position}")
        if one.kind is not one.POSITIONAL_ONLY:
            offers.add(f"{name} by keyword")
        if one.default is one.empty:
            requires.add(name)


def _commands(surface):
    for command, _ in _entries(output_of("--help"), "Commands"):
        owner, text = f"liftgate {command}", output_of(command, "--help")
        offers, requires = surface.offers[owner], surface.requires.setdefault(owner, set())
        # A caller never types an argument's name.
        arguments = [(f"argument {number}", rest) for number, (_, rest) in enumerate(_entries(text, "Arguments"), 1)]
        for name, rest in (*arguments, *_entries(text, "Options")):
            takes = re.match(r" (\S+)", rest)
            offers.add(f"{name} with a value" if takes and name.startswith("-") else name)
            if takes and "|" in takes[1]:
                offers |= {f"{name} takes {choice}" for choice in takes[1].strip("<>").split("|")}
            if re.search(r"required]", rest):
                requires.add(name)


def _entries(help_text, heading):
    """Each entry under a heading of --help, as its first word and the rest."""
    section = re.search(rf"^{heading}:\n((?: .*\n)+)", help_text, re.M)
    return re.findall(r"^  ([^\s,]+)(.*(?:\n   .*)*)", section[1], re.M) if section else []


def _json_output(surface, project):
    for command in ("run", "status", "variants"):
        printed = json.loads(output_of(command, "--json", "--project", project))
        surface.offers[f"liftgate {command} --json"] |= set(_paths(printed))


def _paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _paths(item, f"{path}.{key}")


def _keys(surface, path, schema, shared):
    """Keys are known by their path in the YAML file, since the schema's own names are internal."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        _keys(surface, path, shared[schema["$ref"].rpartition("/")[2]], shared)
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        _keys(surface, path, part, shared)
    if "then" in schema:
        _keys(surface, f"{schema['if']['properties']['kind']['const']} {path}", schema["then"], shared)
    for value in schema.get("enum", [schema["const"]] if "const" in schema else ()):
        surface.offers[path].add(f"takes {value}")
    if "properties" in schema:
        surface.offers[path] |= {f"key {key}" for key in schema["properties"]}
        # Where a value has several forms, a key is required only if every form requires it.
        required = set(schema.get("required", ()))
        surface.requires[path] = surface.requires.get(path, required) & required
    for key, part in schema.get("properties", {}).items():
        _keys(surface, f"{path}.{key}", part, shared)
    for part in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ):
        _keys(surface, f"{path}.*", part, shared)


def _logs(surface, page):
    """From the table of logs, where required columns are bold. The stored project shows that they are read."""
    table = re.search(r"^\| Log \|.*\n(?:\|.*\n)+", page, re.M)[0]
    for log, columns in re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", table, re.M):
        surface.offers[f"log {log}"] |= set(re.findall(r"\w+", columns)) - {"dimensions", "covariates"}
        surface.requires[f"log {log}"] = set(re.findall(r"\w+", " ".join(re.findall(r"\*\*(.*?)\*\*", columns))))


def _tables(surface, project):
    for row in query(project, "from information_schema.columns where table_schema = 'main'"):
        surface.offers[f"table {row['table_name']}"].add(f"{row['column_name']} {row['data_type']}")


def _dagster(surface, project, page):
    with patch.dict(os.environ, LIFTGATE_PROJECT=str(project)):
        repository = importlib.import_module(LOCATION).definitions().get_repository_def()
    offers = surface.offers[LOCATION]
    for job in repository.get_all_jobs():
        if not job.name.startswith("__"):
            offers.add(f"job {job.name}")
    offers |= {f"schedule {one.name} of {one.job_name}" for one in repository.schedule_defs}
    offers |= {f"sensor {one.name} of {one.job_name}" for one in repository.sensor_defs}
    for asset in repository.asset_graph.asset_nodes:
        if "dbt" not in asset.kinds and f"`{asset.key.to_user_string()}`" in page:
            offers.add(f"asset {asset.key.to_user_string()}")
    if repository.has_job("evaluate"):
        config = {"ops": {"run_trials": {"config": {"experiment": "lookup_golden", "fresh": True}}}}
        dg.validate_run_config(repository.get_job("evaluate"), config)
