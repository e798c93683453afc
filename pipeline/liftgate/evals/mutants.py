"""Small faults in a variant, which a good golden set should notice."""

import random
import re
from collections.abc import Iterator
from typing import Any

from liftgate.decide.texts import sentences

MOST_DROPPED = 3
SYNONYMS = {
    "always": "usually",
    "never": "rarely",
    "must": "should",
    "only": "mainly",
    "all": "most",
    "exactly": "roughly",
    "answer": "respond to",
    "reply": "respond",
    "use": "employ",
    "help": "assist",
    "short": "brief",
    "check": "look at",
}

Mutant = tuple[str, str, dict[str, Any]]
"""Its name, what was changed in words, and the keys that differ."""


def reordered(items: list[Any], chance: random.Random) -> list[Any]:
    """In another order, if there is one."""
    shuffled = chance.sample(items, len(items))
    return shuffled if shuffled != items else items[1:] + items[:1]


def with_typos(text: str, chance: random.Random, share: float) -> str:
    """Swaps two inner letters of some long words, and of at least one. Numbers and short words stay."""
    words = list(re.finditer(r"[^\W\d_]{5,}", text))
    for word in chance.sample(words, min(max(round(share * len(words)), 1), len(words))):
        at = chance.randrange(word.start() + 1, word.end() - 2)
        text = text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    return text


def mutants(content: dict[str, Any], other_model: str | None, weaker_model: str | None) -> list[Mutant]:
    """Those that apply to this variant and change it."""
    chance = random.Random(0)
    found = [
        *_of_prompt(content.get("prompt"), chance),
        *_of_tools(content.get("tools"), chance),
        *_of_context(content.get("context"), chance),
    ]
    models = {"model_swap": other_model, "model_downgrade": weaker_model}
    found += [(name, f"the model is {model}", {"model": model}) for name, model in models.items() if model]
    return [mutant for mutant in found if content | mutant[2] != content]


def _of_prompt(prompt: Any, chance: random.Random) -> Iterator[Mutant]:
    if not isinstance(prompt, str):
        return
    parts = sentences(prompt)
    loosened = re.sub(rf"(?i)\b({'|'.join(SYNONYMS)})\b", lambda word: SYNONYMS[word[0].lower()], prompt)
    yield "prompt_synonyms", "words are replaced by looser ones", {"prompt": loosened}
    yield "prompt_noise", "a third of the long words have typos", {"prompt": with_typos(prompt, chance, 1 / 3)}
    if len(parts) > 1:
        yield "prompt_order", "the sentences are shuffled", {"prompt": "\n".join(reordered(parts, chance))}
    for at in sorted(chance.sample(range(len(parts)), min(MOST_DROPPED, len(parts)))):
        rest = "\n".join(parts[:at] + parts[at + 1 :])
        yield f"prompt_drop_{at + 1}", f"without: {parts[at][:120]}", {"prompt": rest}


def _of_tools(tools: Any, chance: random.Random) -> Iterator[Mutant]:
    if not isinstance(tools, list):
        return
    for at in sorted(chance.sample(range(len(tools)), min(MOST_DROPPED, len(tools)))):
        name = tools[at].get("function", tools[at]).get("name") if isinstance(tools[at], dict) else tools[at]
        yield f"tool_removal_{at + 1}", f"without the tool {name}", {"tools": tools[:at] + tools[at + 1 :]}
    yield "tool_order", "the tools are shuffled", {"tools": reordered(tools, chance)}
    yield "tool_descriptions", "the tools have no descriptions", {"tools": list(map(_undescribed, tools))}


def _undescribed(tool: Any) -> Any:
    if not isinstance(tool, dict):
        return tool
    return {
        key: "" if key == "description" else _undescribed(value) if key == "function" else value
        for key, value in tool.items()
    }


def _of_context(context: Any, chance: random.Random) -> Iterator[Mutant]:
    if not context or not isinstance(context, str | list):
        return
    parts = sentences(context) if isinstance(context, str) else context
    noisy = [with_typos(part, chance, 1 / 3) if isinstance(part, str) else part for part in parts]
    for name, change, changed in (
        ("context_truncation", "the second half of the context is cut", parts[: len(parts) // 2]),
        ("context_noise", "a third of the context's long words have typos", noisy),
        ("context_order", "the context is shuffled", reordered(parts, chance)),
    ):
        if changed != parts:
            yield name, change, {"context": "\n".join(changed) if isinstance(context, str) else changed}
