"""Checking an argument that takes values from a fixed set."""

from collections.abc import Collection

from msyolo.errors import UserError


def check_choices(argument: str, values: Collection[object], choices: Collection[object]) -> None:
    """Refuse a misspelt scale or place, which would otherwise build another model without a word."""
    if isinstance(values, str):
        raise UserError(f"{argument} takes a list, such as [{values!r}], not a single name")
    for value in values:
        if value not in choices:
            raise UserError(f"{argument} has {value!r}, but takes only {', '.join(map(repr, choices))}")
