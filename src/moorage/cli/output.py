"""What every command with a result has: a choice of form, and tenants' text that must not steer the terminal."""

from enum import StrEnum
from typing import Annotated

import typer


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


class TableOutput(StrEnum):
    TEXT = "text"
    WIDE = "wide"
    JSON = "json"


_OPTION = typer.Option("--output", "-o", help="The form of the answer.")
OutputOption = Annotated[Output, _OPTION]
TableOutputOption = Annotated[TableOutput, _OPTION]


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
