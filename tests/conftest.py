import gc
import os

import pytest

# The workers already use every core, so numpy's own threads would only spin. It reads this when it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# As the command does. Importing Dagster, dbt and ADK makes millions of objects that need no scanning.
gc.set_threshold(100_000)
pytest.register_assert_rewrite("helpers")

from helpers.dbt_caches import compile_each_template_once  # noqa: E402
from helpers.projects import Project  # noqa: E402


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the quick ones can even out the workers' loads at the end."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(autouse=True, scope="session")
def _no_outside_project():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LIFTGATE_PROJECT", raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def _templates_compiled_once():
    with pytest.MonkeyPatch.context() as patch:
        compile_each_template_once(patch)
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="module")
def published(request, tmp_path_factory):
    """The module's `world`, run once."""
    return request.module.world.publish(tmp_path_factory.mktemp("world"))
