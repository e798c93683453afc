"""Logged text in a pull request's summary."""

import pytest

from liftgate.report.markdown import _cut, escape


@pytest.mark.parametrize(
    "acting", ["\x1b[2J", "\x9b2J", "\x07", "\u202e", "@team", "#12", "GH-12", "https://a.test", "www.a.test", "<img>"]
)
def test_text_cannot_act(acting):
    assert acting not in escape(f"Please {acting} now")


@pytest.mark.parametrize("text", ["pass_rate is 12.5% (+3)", "Rückerstattung 返金", "Auf\u200clage"])
def test_ordinary_text_stays_as_it_is(text):
    assert escape(text) == text


def test_a_key_in_an_answer_is_not_shown():
    assert "sk-" not in _cut(f"Use sk-proj-{'a1B2' * 12} to log in.")
