"""What the privacy filter takes out of text, what it leaves, and which requests may be copied at all."""

from decimal import Decimal
from enum import Enum
from types import SimpleNamespace

import numpy as np
import pytest

from liftgate.agent.redaction.redactor import Redactor
from liftgate.agent.shadow.eligibility import Incomparable, is_eligible

BODY = "a1B2c3D4" * 4
PREFIXES = "sk- sk-ant-api03- sk_live_ whsec_ hf_ gsk_ xai- pplx- r8_ fw_ csk- nvapi- lsv2_pt_ pcsk_ tvly- ghp_ gho_"
PREFIXES += " github_pat_11A_ glpat- AIza GOCSPX- ya29. xoxb- xapp- npm_ pypi- dckr_pat_ shpat_ dop_v1_"
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}"


def clean(value):
    return Redactor([], []).clean(value, None)


@pytest.mark.parametrize("prefix", PREFIXES.split())
def test_a_key_is_known_by_its_prefix(prefix):
    assert clean(f"Use {prefix}{BODY}, please") == "Use [credential], please"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4111 1111 1111 1111 123", "[card]"),
        ("4111111111111111 12/27 123 thanks", "[card] thanks"),
        ("4111-1111-1111-1111 12 27", "[card] 12 27"),
        ("4111 1111 1111 1111, exp 12/2027, CVV: 123.", "[card]."),
        ("4111111111111111|12|27|123", "[card]"),
        ("order 77 4111 1111 1111 1111 0927", "order 77 [card]"),
        ("3782 822463 10005 1234", "[card]"),
        ("4111.1111.1111.1111", "[card]"),
        ("4111111111111111 5555555555554444", "[card] [card]"),
        ("and the cvc is 123", "and the [card]"),
        ({"cvv": 123, "number": 4111111111111111.0}, {"cvv": "[card]", "number": "[card]"}),
        (f"a {PEM}\n-----END RSA PRIVATE KEY----- b", "a [credential] b"),
        (f"a {PEM}", "a [credential]"),
        ("{'api_key': 'two words', 'n': 1}", "{'[credential], 'n': 1}"),
        (r"{\"password\": \"hunter\"}", r"{\"[credential]"),
        ("AWS_SECRET_ACCESS_KEY=abc/def", "AWS_SECRET_[credential]"),
        ("my password is swordfish", "my [credential]"),
        ("the token is x9y8z7", "the [credential]"),
        ("postgres://app:p@ss@localhost:5432/db", "postgres://[credential]@localhost:5432/db"),
        ("redis://:hunter2@cache", "redis://[credential]@cache"),
        ("postgres://app:p@ss/w0rdXY@db", "postgres://[credential]@db"),
        ([["Authorization", "Token abcdef1234567890"]], [["Authorization", "[credential]"]]),
        ({"name": "password", "value": "S3cr3tPw99"}, {"name": "password", "value": "[credential]"}),
        ("<password>S3cr3tPw99</password>", "[credential]</password>"),
        ("login --password S3cr3tPw99 now", "login [credential] now"),
        ("curl -u admin:S3cr3tPw99 -v", "curl [credential] -v"),
        ("Cookie: a=1; sessionid=abcdef1234567890abcdef sent", "[credential] sent"),
        ("/a?sig=abcdef1234567890abcd&b=1", "/a?[credential]&b=1"),
        ("to=bob%40example.com", "to=[email]"),
        ("Basic dXNlcjpwYXNz", "[credential]"),
        (f"bearer {BODY}", "[credential]"),
        ("Authorization: Bearer abc", "[credential]"),
        ("eyJhbGciOi.eyJzdWIi.c2ln", "[credential]"),
    ],
)
def test_a_secret_goes_whole(text, expected):
    assert clean(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Try basic troubleshooting, or Basic Authentication.",
        "the bearer certificates",
        "My password is incorrect, and the token is expired. The secret is patience.",
        "hf_hub_download, pk_customer_id and an xai-powered-assistant",
        "max_tokens: 500",
        "https://example.com:8080/@ann, sort -u names, --max-tokens 500, cookie: chocolate",
        ["I forgot my password", "Please help"],
        "https://example.com:8080/a?b=c",
        "from 2026-03-02 2026-03-09, at 1772445600001, 0.4111111111111111",
        "order 4111111111111112",
        " ".join(map(str, range(200, 260))),
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert clean(text) == text


def test_known_values_are_found_in_other_spellings():
    cleaned = Redactor([], ["p@ss w/rd+99"]).clean("p%40ss+w%2Frd%2b99 of USER-0042", "user-0042")
    assert cleaned == "[credential] of [user]"


class Tag(Enum):
    MINOR = "minor"


def eligible(request, **rules):
    try:
        return is_eligible(SimpleNamespace(**{"eligible": {}, "ineligible": {}} | rules), request)
    except Incomparable:
        return None


@pytest.mark.parametrize(
    ("teed", "expected"),
    [
        *[
            ({"tags": one}, False)
            for one in (["a", "Minor"], {"minor"}, [["minor"]], "a, minor", '["minor"]', Tag.MINOR)
        ],
        *[({"opted_out": one}, False) for one in (1, 1.0, True, "1", "TRUE ", "yes", np.True_, Decimal(1), [True])],
        ({"user": {"optedOut": True}}, False),
        *[({"tags": one, "Tags": "minor"}, False) for one in ("", "billing")],
        ({"tags": None, "meta": [{"tags": "minor"}]}, False),
        ({"account_id": 42}, False),
        ({"meta.account.id": 42}, False),
        ({"tags": "minor\u200b"}, False),
        ({"hashtags": "minor"}, True),
        ({"account": {"id": 42.0}}, False),
        ({"account": [{"id": 1}, {"id": "42"}]}, False),
        *[({"tags": one}, None) for one in ({"minor": True}, [{"name": "minor"}], object(), b"minor")],
        *[({"opted_out": one}, None) for one in (2, "2026-03-02")],
        ({"account": '{"id": 42}'}, None),
        *[({"opted_out": one}, True) for one in (0, False, "no", None, "")],
        ({"tags": ["minority"], "account": {"id": 43}}, True),
        ({"tags": []}, True),
        ({}, True),
    ],
)
def test_what_is_ineligible_or_cannot_be_compared_is_left_out(teed, expected):
    assert eligible(teed, ineligible={"tags": ["minor"], "opted_out": ["true"], "account.id": ["42"]}) is expected


@pytest.mark.parametrize(
    ("consent", "expected"), [(True, True), (1, True), (["true"], True), (0, False), (None, False), ({"a": 1}, None)]
)
def test_only_what_is_plainly_eligible_is_copied(consent, expected):
    assert eligible({"consent": consent}, eligible={"consent": ["true"]}) is expected
