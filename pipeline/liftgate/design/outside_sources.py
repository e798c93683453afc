"""Settings for logs that are not files on this machine: object stores, databases and traces."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from liftgate.design.fields import KeyProblem, Prose, ProseList, Section, Text, choices
from liftgate.design.import_formats import TRACE_FORMATS

STORE_SCHEMES = ("s3://", "gs://", "az://")


def is_remote(pattern: str) -> bool:
    """Whether a path names a file system other than this machine's."""
    return re.match(r"(?!file:)[a-z][a-z0-9+.-]+:/", pattern, re.IGNORECASE) is not None


def is_in_store(pattern: str) -> bool:
    return pattern.startswith(STORE_SCHEMES)


def require_store(key: tuple[str, ...], url: str) -> None:
    """A KeyProblem does not repeat the address, which may have a secret."""
    if not is_in_store(url):
        raise KeyProblem(key, "use an address that starts with s3://, gs:// or az://, or mount the place.")
    if not re.fullmatch(r"[\w.-]+", url.split("/")[2]):
        raise KeyProblem(key, "name a bucket, as in s3://agent-logs/exposures/. Credentials go in the environment.")


class DatabaseSettings(Section):
    url_env: Text
    query: Prose

    @model_validator(mode="after")
    def _names_a_variable(self) -> Self:
        if not self.url_env.isidentifier():
            raise KeyProblem(("url_env",), "give the name of a variable that contains the address, such as TICKETS_DB.")
        return self

    def __str__(self) -> str:
        """As it is kept on record."""
        return " ".join(self.query.split())


def _trace_format(name: str) -> str:
    if name not in TRACE_FORMATS:
        raise KeyProblem((), f"is not a format of traces. {choices(name, TRACE_FORMATS)}")
    return name


class TraceSettings(Section):
    path: ProseList = ()
    format: Annotated[Text, AfterValidator(_trace_format)] = "otel"
    experiment: Text | None = None
    transcripts: bool = False
    redact: ProseList = ()

    @model_validator(mode="after")
    def _readable(self) -> Self:
        for pattern in filter(is_remote, self.path):
            require_store(("path",), pattern)
        return self
