"""An object is written whole or not at all, even in a store that empties it on opening, as Azure does."""

import io

import pyarrow as pa
import pytest
from fsspec.implementations.local import LocalFileSystem
from pyarrow import fs

from helpers.otlp import forget
from helpers.traces import configure
from liftgate.errors import LiftgateError
from liftgate.logs import stores

URL, OLD, NEW = "az://logs/a.csv", b"user_id,ts,event\nuser-one,2026-03-02,x\nuser-two,2026-03-02,x\n", b"new"


class Upload(io.FileIO):
    def write(self, content):
        if self.fault == "upload":
            raise OSError("the connection was reset")
        if self.fault == "interrupt":
            raise KeyboardInterrupt
        return super().write(bytes(content)[: -1 if self.fault == "short upload" else None])


class Truncating(fs.FSSpecHandler):
    fault = None

    def open_output_stream(self, path, metadata):
        upload = Upload(path, "w")
        upload.fault = self.fault
        return pa.PythonFile(upload, mode="w")

    def copy_file(self, source, target):
        if self.fault == "half a copy":
            self.fs.pipe(target, b"")
        if self.fault in ("copy", "half a copy"):
            raise OSError("the copy failed")
        super().copy_file(source, target)

    def move(self, source, target):
        raise NotImplementedError


@pytest.fixture
def container(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.csv").write_bytes(OLD)
    return tmp_path / "logs"


@pytest.fixture
def azure(container, monkeypatch):
    handler = Truncating(LocalFileSystem())
    monkeypatch.setattr(
        stores, "_connected", lambda *_: fs.SubTreeFileSystem(str(container.parent), fs.PyFileSystem(handler))
    )
    return handler


def contents(container):
    return {path.name: path.read_bytes() for path in container.iterdir()}


@pytest.mark.parametrize("fault", ["upload", "short upload", "copy", "interrupt"])
@pytest.mark.parametrize("url", [URL, "az://logs/serving.json"])
def test_a_write_that_fails_changes_nothing(azure, container, fault, url):
    azure.fault = fault
    with pytest.raises(KeyboardInterrupt if fault == "interrupt" else stores.StoreError):
        stores.write_object(url, NEW)
    assert contents(container) == {"a.csv": OLD}
    azure.fault = None
    stores.write_object(url, NEW)
    assert contents(container) == {"a.csv": OLD} | {url.rpartition("/")[2]: NEW}


def test_a_copy_that_fails_halfway_leaves_the_draft_and_names_it(azure, container):
    azure.fault = "half a copy"
    with pytest.raises(stores.StoreError) as failure:
        stores.write_object(URL, NEW)
    (draft,) = container.glob("_*")
    assert (draft.read_bytes(), draft.name in str(failure.value)) == (NEW, True)
    assert [found.url for found in stores.list_objects("az://logs")] == [URL]


def test_forget_leaves_the_log_whole_when_its_upload_fails(project, azure, container):
    configure(project, logs={"outcomes": {"path": "az://logs"}})
    azure.fault = "upload"
    with pytest.raises(LiftgateError, match=f"{URL}: cannot be written"):
        forget(project, "user-one")
    assert contents(container) == {"a.csv": OLD}
    azure.fault = None
    forget(project, "user-one")
    assert contents(container) == {"a.csv": b"user_id,ts,event\nuser-two,2026-03-02,x\n"}
