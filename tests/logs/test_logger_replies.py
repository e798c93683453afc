"""A reply reaches its turn's exposure, whether or not that has been written."""

from datetime import UTC, datetime

from liftgate import Logger
from liftgate.logs.writer import read_rows

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def replies(project):
    rows = read_rows(project.root / "logs/exposures/liftgate/service")
    return sorted((row["invocation_id"], row["user_id"], row["replied_at"] == NOON) for row in rows)


def test_a_reply_joins_a_buffered_exposure_and_repeats_a_written_one(project):
    project.write("liftgate.yaml", {})
    with Logger(project.root) as logger:
        logger.exposure("ann", invocation_id="written")
        logger.flush()
        logger.exposure("bob", invocation_id="buffered")
        logger.exposure("bob", invocation_id="buffered", experiment="second", arm="control")
        logger.exposure("cat", invocation_id="unanswered")
        for turn in ("written", "buffered", "unknown", ["not", "an", "id"]):
            logger.reply(turn, ts=NOON)
    assert logger.dropped == 0
    assert replies(project) == [
        ("buffered", "bob", True),
        ("buffered", "bob", True),
        ("unanswered", "cat", False),
        ("written", "ann", False),
        ("written", "ann", True),
    ]
