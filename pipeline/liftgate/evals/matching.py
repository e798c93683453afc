"""Whether an answer contains the expected one."""

import re

# Scripts such as Chinese put no spaces between words, so only these letters can continue one.
LETTER = r"[A-Za-z\u00c0-\u024f\u0370-\u052f]"
SHORTEST_STEM = 4


def contains(output: str, expected: str) -> bool:
    """In any case and spacing, but not as a part of a longer number or of another word.

    >>> [contains(text, "5") for text in ("It is 5.", "5.00 kg", "25", "5.5", "-5", "1,5")]
    [True, True, False, False, False, False]
    """
    expected, before, after = " ".join(expected.casefold().split()), "", ""
    if expected[:1].isdigit():
        before = r"(?<!\d)(?<!\d[.,])(?<!(?<!\w)[-\u2212.])"
    elif re.match(LETTER, expected):
        before = f"(?<!{LETTER})"
    if expected[-1:].isdigit():
        zeros = "0*" if re.search(r"\.\d+$", expected) else r"(?:\.0+)?"
        after = rf"{zeros}(?!\d|[.,]\d)"
    elif word := re.search(f"{LETTER}+$", expected):
        endings = "(?:s|es|d|ed|ing)?" if len(word[0]) >= SHORTEST_STEM else ""
        after = f"{endings}(?!{LETTER})"
    return re.search(before + re.escape(expected) + after, " ".join(output.casefold().split())) is not None
