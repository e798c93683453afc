"""What a cost metric says when a price is missing or guessed."""

from collections.abc import Iterable

from liftgate.decide.wording import listed

NO_MODEL = "calls that name no model"
FALSE_ZERO = "A call that is `unfinished`, or that names a model and logs 0 input tokens, is one of these."


def no_price(models: Iterable[str | None]) -> str:
    names = _names(models)
    fix = 'Add it under `prices` in liftgate.yaml, where "*" stands for any other.'
    fix += " If it is there, give it a price without `from` and `above_input_tokens` too."
    if NO_MODEL in names:
        fix += " If another column has the model, map it to model_version there."
    return f"There is no price for {listed(names)}. {fix}"


def default_priced(models: Iterable[str | None]) -> str:
    # All are named, because any of them may be the dear one.
    return f'The price of "*" was used for {", ".join(_names(models))}.'


def _names(models: Iterable[str | None]) -> list[str]:
    return sorted({model or NO_MODEL for model in models})
