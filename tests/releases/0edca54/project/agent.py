# agent.py
from liftgate import Answer


def status_of(order):
    return ("shipped", "shipped", "delayed")[order % 3]


def reply(variant, text, look_up=status_of):
    order = int(text.split()[-1])
    usage = {"model_version": variant["model"], "input_tokens": 900 + order % 200, "output_tokens": 40}
    if "Look the order up" in variant["prompt"]:
        return Answer(f"It is {look_up(order)}.", [usage], [{"tool": "lookup_order"}])
    return Answer("It is shipped.", [usage])


def on_case(variant, case):
    return reply(variant, case["input_text"])


def in_shadow(variant, request, tools):
    return reply(variant, request["text"], lambda order: tools.call("lookup_order", order=order))
