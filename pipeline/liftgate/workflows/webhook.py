"""Posting notices to a Slack-compatible webhook."""

import html
import os
from collections.abc import Iterator, Sequence

from liftgate.design.settings import Webhook, is_web_address
from liftgate.logs.records import NoticeRecord

TIMEOUT_SECONDS = 10
# Slack cuts a message at 40,000 characters.
LONGEST_MESSAGE = 30_000


def messages(notices: Sequence[NoticeRecord]) -> Iterator[list[NoticeRecord]]:
    """As many to a message as fit."""
    message, length = list[NoticeRecord](), 0
    for notice in notices:
        if message and length + len(_text([notice])) > LONGEST_MESSAGE:
            yield message
            message, length = [], 0
        message.append(notice)
        length += len(_text([notice])) + 2
    if message:
        yield message


def _text(notices: Sequence[NoticeRecord]) -> str:
    # Slack reads <...> as mentions and links.
    return html.escape("\n\n".join(notice.text for notice in notices), quote=False)


def post(webhook: Webhook, notices: Sequence[NoticeRecord]) -> str | None:
    """Returns why it failed, if it did. The address is a secret, and stays out of that."""
    url = webhook.url or os.environ.get(webhook.url_env or "", "")
    if not is_web_address(url):
        return f"the variable {webhook.url_env} does not contain an http or https address"
    # Imported here because few runs have anything to tell.
    import httpx

    try:
        # A redirect is a failure, because a redirected POST loses its body and would then look delivered.
        answer = httpx.post(url, json={"text": _text(notices), "mrkdwn": False}, timeout=TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return f"it could not be reached ({type(error).__name__})"
    return None if answer.is_success else f"it answered {answer.status_code}"
