"""The script that starts an arm's process. An agent's own Python may have neither Liftgate nor its dependencies."""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any


def lend_liftgate() -> None:
    """Make this copy of the package importable. Only `Answer` is there without its dependencies."""
    spec = importlib.util.spec_from_file_location("liftgate", Path(__file__).parents[1] / "__init__.py")
    assert spec
    assert spec.loader
    package, loader = importlib.util.module_from_spec(spec), spec.loader

    def on_first_use(name: str) -> Any:
        if name == "Answer":
            return importlib.import_module("liftgate.agent.answer").Answer
        if not name.startswith("_"):
            loader.exec_module(package)
        if name not in vars(package):
            raise AttributeError(name)
        return vars(package)[name]

    vars(package)["__getattr__"] = on_first_use
    sys.modules["liftgate"] = package


if __name__ == "__main__":
    setup = json.loads(sys.argv[1])
    if setup["path"]:
        sys.path[:] = setup["path"]
    else:
        lend_liftgate()
    importlib.import_module("liftgate.evals.worker").main(setup)
