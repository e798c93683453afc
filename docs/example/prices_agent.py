"""Stands in for an agent: it does what its prompt asks for, and needs no model."""


def answer(variant, case):
    dollars = int(case["input_text"].split()[0]) / 100
    return f"{dollars:.2f}" if "two decimals" in variant["prompt"] else f"About {dollars:.0f} dollars"
