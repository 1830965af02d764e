"""What every command with a result has: a choice of form, and tenants' text that must not steer the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from io import TextIOWrapper
from typing import Annotated

import typer

from moorage.model.errors import UserError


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


@contextmanager
def safe_output() -> Iterator[None]:
    """Around a command: what the terminal cannot show, or would obey in an error, is written as an escape."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except UserError as error:
        raise UserError(printable(str(error))) from None
