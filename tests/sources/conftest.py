import pytest

from helpers.servers import postgresql, s3_client, s3_server, s3_variables
from liftgate.logs import stores


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def connect_to(monkeypatch):
    def connect(port, key="writer"):
        for name, value in s3_variables(port, key).items():
            monkeypatch.setenv(name, value)
        stores._connected.cache_clear()

    return connect


@pytest.fixture
def s3(s3_port, connect_to):
    connect_to(s3_port)
    return s3_client(s3_port)


@pytest.fixture(scope="session")
def database_url():
    with postgresql() as url:
        yield url
