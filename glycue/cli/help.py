"""Commands whose help shows a flag with no type beside it."""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


def _with_plain_flags(parameters: list[Any]) -> list[Any]:
    # Typer prints <bool> beside a flag, its own --help included, as if the flag took a value.
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_plain_flags(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_plain_flags(super().get_params(ctx))
