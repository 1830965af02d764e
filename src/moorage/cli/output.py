"""What every command with a result has: a choice of form, and tenants' text that must not steer the terminal."""

import csv
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from io import TextIOWrapper
from typing import Annotated, TypeVar

import msgspec
import typer

from moorage.model.errors import UserError
from moorage.model.meta import timestamp

_BEYOND_ASCII = re.compile(r"[^\n -~]+")
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-+=@])')

_Row = TypeVar("_Row")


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


@contextmanager
def closed_pipe_ignored() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # As in `moorage apps | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def spreadsheet_text(text: str) -> str:
    """For a CSV's cell. A spreadsheet runs what starts like a formula, and in some countries it splits at `;`."""
    return _FORMULA.sub(r"\1'", text)


def csv_text(text: str) -> str:
    return spreadsheet_text(printable(text))


def csv_date(at_s: int | None) -> str:
    """In UTC, in the form that spreadsheets take for a date."""
    return "" if at_s is None else timestamp(at_s).replace("T", " ").removesuffix("Z")


def print_csv(cells: Mapping[str, Callable[[_Row], object]], rows: Iterable[_Row]) -> None:
    """`cells` are by the title of each column."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(cells)
    writer.writerows([cell(row) for cell in cells.values()] for row in rows)
    sys.stdout.flush()


def as_json(value: object, indent: int = -1) -> str:
    """In ASCII, since JSON may hold as they are some characters that a terminal would obey."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def mention(text: str) -> None:
    sys.stderr.write(f"{printable(text)}\n")


def warn(text: str) -> None:
    mention(f"moorage: {text}")
