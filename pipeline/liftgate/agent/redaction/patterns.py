"""The patterns of what is redacted from free text. To add a kind of key, add its prefix here and a sample to the test.

Each takes time in proportion to the text: a repeat is bounded, or possessive, or cannot start inside its own match.
"""

import base64
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

KEY_PREFIXES = {
    "OpenAI, Anthropic, OpenRouter, DeepSeek, Stripe": r"[spr]k[-_]|whsec_",
    "Hugging Face": r"hf_",
    "Groq": r"gsk_",
    "xAI": r"xai-",
    "Perplexity, Replicate, Fireworks, Cerebras, NVIDIA": r"pplx-|r8_|fw_|csk-|nvapi-",
    "LangSmith, Pinecone, Tavily": r"lsv2_|pcsk_|tvly-",
    "GitHub": r"gh[pousr]_|github_pat_",
    "GitLab": r"gl(?:pat|dt|rt|ptt)-",
    "Google": r"AIza|GOCSPX-|ya29\.",
    "Slack": r"xox[a-z]-|xapp-",
    "npm, PyPI, Docker": r"npm_|pypi-|dckr_pat_",
    "Shopify, DigitalOcean": r"shp(?:at|ss|ca|pa)_|do[por]_v1_",
}
NAMES = r"pass(?:word|wd|phrase)|(?:api|access|private|secret|account).?key|secret|token|\bpwd"
# A quote may be escaped, as in JSON inside JSON.
VALUE = r"""(?:\\?"(?:[^"\\\n]|\\.){1,500}+"|'[^'\n]{1,500}+'|\S++)"""
# "My password is wrong" gives nothing away.
STATES = "not|no|still|now|being|too|the|a|an|also|wrong|incorrect|invalid|correct|expired|required|missing|locked|weak"
CVV = r"cv[vc]2?|csc|security code"


@dataclass(frozen=True)
class Rule:
    mark: str
    pattern: re.Pattern[str]
    confirms: Callable[[str], object] = bool
    """Given the pattern's last group, or else its whole match."""

    def apply(self, text: str) -> str:
        return self.pattern.sub(lambda hit: self.mark if self.confirms(hit[hit.lastindex or 0]) else hit[0], text)


def _is_no_word(text: str) -> bool:
    """Keys have digits, capitals inside or long runs of letters, and `hf_hub_download` has none."""
    return re.search(r"\d|[A-Za-z][A-Z]|[a-z]{16}|[!@#$%^&*+=]\w", text) is not None


def _is_login(text: str) -> bool:
    try:
        login = base64.b64decode(text.rstrip("=") + "==").decode()
    except ValueError:
        login = ""
    return ":" in login or (len(text) >= 16 and re.search(r"[a-z][A-Z]", text) is not None and text.isalnum())


def _credential(pattern: str, confirms: Callable[[str], object] = bool) -> Rule:
    return Rule("[credential]", re.compile(pattern), confirms)


CREDENTIALS = (
    # To the end of the text, if the key was cut short.
    _credential(r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z0-9 ]{1,60}-----|\Z)"),
    # A password may hold @ and /, but digits before a / are a port.
    _credential(r"""(?<=://)[^\s/:]*+:(?:(?!\d++[/?#]|/)[^\s"]{1,256}(?=@)|[^\s/]+(?=@))"""),
    _credential(rf"(?i)<[\w:.-]{{0,40}}(?:{NAMES})(?: [^<>]{{0,200}}+)?>(?:<!\[CDATA\[)?[^<]++"),
    _credential(rf"(?i)(?<![\w-])--[\w-]{{0,40}}(?:{NAMES}|pass)[ \t]++(?!--){VALUE}"),
    _credential(r"""(?<!\S)(?:-u ?|--(?:proxy-)?user[ =])(?:"[^":\n]{0,99}+:[^"\n]++"|'[^':\n]{0,99}+:[^'\n]++')"""),
    _credential(r"(?<!\S)(?:-u ?|--(?:proxy-)?user[ =])[^\s:]{1,99}+:(?!//)\S++"),
    _credential(r"""(?i)\bcookie\\?["']?\s{0,9}[:=]\s{0,9}\\?["']?[\w.-]++=\S*+(?:(?<=;) [\w.-]++=\S*+)*+"""),
    _credential(r"""(?i)(?<=[?&;])(?:[\w-]{0,20}signature|sig|key|auth|j?session_?id|sid)=[^\s&"']{8,}+"""),
    _credential(r"hooks\.slack\.com/services/[\w/]++"),
    _credential(r"""(?i)\bauthorization\\?["']?\s{0,9}[:=]\s{0,9}\\?["']?(?:basic|bearer|token) [\w.~+/=-]++"""),
    _credential(r"(?i)\bbearer ([\w.~+/=-]{12,}+)", _is_no_word),
    _credential(r"(?i)\bbasic ([a-z0-9+/]{8,}+={0,2})", _is_login),
    _credential(rf"(?<![A-Za-z0-9])(?:{'|'.join(KEY_PREFIXES.values())})([\w-]{{10,}}+)", _is_no_word),
    _credential(r"\b(?:AKIA|ASIA)[A-Z0-9]{16}|\bSG\.[\w-]{16,32}\.[\w-]{16,}+"),
    _credential(r"(?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*+"),
    _credential(rf"""(?i)(?:{NAMES})\\?["']?\s*+(?:=>|[:=])\s*+{VALUE}"""),
    _credential(rf"(?i)pass(?:word|wd|phrase) is:? (?!(?:{STATES})(?![\w-])){VALUE}"),
    _credential(rf"(?i)(?:{NAMES}) is:? ({VALUE})", _is_no_word),
)
CONTACTS = (
    Rule("[email]", re.compile(r"[\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]++)+")),
    Rule("[email]", re.compile(r"(?:[\w.+-]|%2[Bb]){1,64}+%40[\w-]{1,63}+(?:\.[\w-]++)*\.[A-Za-z]{2,}+")),
    Rule("[phone]", re.compile(r"\+\d[\d ()-]{7,16}\d|(?:\(\d{3}\)|\b\d{3})[ .-]\d{3}[ .-]\d{4}\b")),
)

DIGIT_RUN = re.compile(r"(?<![A-Za-z\d])\d++(?:(?:[ \u00a0.-]|  | - )\d++)*+")
CARD_DETAILS = re.compile(
    rf"(?i)(?:[\s,;|/-]{{1,3}}(?:(?:{CVV}|exp(?:iry|ires|iration)?(?: date)?)[\s.:=]{{0,3}})?"
    r"(?:\d\d?[/|-]\d\d(?:\d\d)?|\d{3,4})\b){0,3}"
)
LONE_CVV = Rule("[card]", re.compile(rf"""(?i)\b(?:{CVV})(?: is |["'\s:=]{{1,5}})\d{{3,4}}\b"""))


def without_cards(text: str) -> str:
    """A card's number goes with the expiry date and security code that follow it."""
    parts, done = [], 0
    for run in DIGIT_RUN.finditer(text):
        for start, end in _cards(run):
            if start >= done:
                parts += [text[done:start], "[card]"]
            details = CARD_DETAILS.match(text, end)
            done = max(done, details.end() if details else end)
    return LONE_CVV.apply("".join([*parts, text[done:]]))


def _cards(run: re.Match[str]) -> Iterator[tuple[int, int]]:
    """Other numbers may stand beside a card, so each stretch of groups that is written like one is tried."""
    if len(run[0]) < 13 or re.fullmatch(r"\d{1,12}\.\d+", run[0]):
        return
    if not re.search(r"\.|\b\d{4}-\d\d-\d\d\b", run[0]) and _is_card(re.sub(r"\D", "", run[0])):
        yield run.span()
        return
    groups = list(re.finditer(r"\d+", run[0]))
    for at, first in enumerate(groups):
        digits = ""
        for last in groups[at : at + 5]:
            if _is_card(digits := digits + last[0]):
                yield run.start() + first.start(), run.start() + last.end()
            if not 4 <= len(last[0]) <= 8:
                break


def _is_card(number: str) -> bool:
    """By Luhn's check, and no card starts with 0 or 1 as a time in milliseconds does."""
    if not 13 <= len(number) <= 19:
        return False
    digits = [int(digit) for digit in reversed(number)]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return total % 10 == 0 and digits[-1] > 1
