"""Work of dbt's that is the same for every project, and that the tests therefore do once."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from dbt_common.clients.jinja import MacroFuzzEnvironment

from liftgate.design.project import Folder
from liftgate.warehouse.dbt_runner import DbtProject

KEPT = Path(__file__).parents[2] / ".pytest_cache" / f"dbt-{version('dbt-core')}-{version('dbt-duckdb')}"


@cache
def parsed_models():
    """Parsing takes seconds, so the result is kept until a model changes."""
    return DbtProject(Folder(KEPT)).parsed


def compile_each_template_once(patch):
    """dbt turns each model's Jinja into Python on every run. The SQL is still rendered anew, with the run's values."""
    compiled, compile_ = {}, MacroFuzzEnvironment.compile

    def remembered(environment, source):
        key = type(environment), source
        if key not in compiled:
            compiled[key] = compile_(environment, source)
        return compiled[key]

    patch.setattr(MacroFuzzEnvironment, "compile", remembered)
