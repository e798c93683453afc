import pytest

pytest.register_assert_rewrite("helpers")

from helpers.projects import Project  # noqa: E402


@pytest.fixture(autouse=True, scope="session")
def _no_outside_project():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LIFTGATE_PROJECT", raising=False)
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="module")
def published(request, tmp_path_factory):
    """The module's `world`, run once."""
    return request.module.world.publish(tmp_path_factory.mktemp("world"))
