"""A CSV of jobs, as a program writes it or a spreadsheet saves it."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from typing import NamedTuple

from moorage.model.errors import UserError
from moorage.simulator.replay.traces import cells, dates
from moorage.simulator.replay.traces.columns import REQUIRED, SUBMIT, Column, column_for
from moorage.simulator.replay.traces.options import DecimalMark, TraceOptions
from moorage.simulator.replay.traces.rows import CELL_MAX, RowReader, is_numeric, is_resource
from moorage.simulator.replay.traces.sacct import SacctReader, is_sacct
from moorage.simulator.replay.traces.trace import BadRowError, Trace

HEADER_WITHIN_ROWS = 20

_DELIMITERS = ",;\t|"
_LOOK_ALIKES = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{ZERO WIDTH SPACE}": "", "\ufeff": ""}
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
    | dict(zip("０１２３４５６７８９．：－", "0123456789.:-", strict=True))  # noqa: RUF001 - As an East Asian keyboard types them.
)
_SPREADSHEET_DAYS = 30_000, 60_000  # The years from 1982 to 2064, as a cell shows a date once it has lost its format.


class _Header(NamedTuple):
    delimiter: str
    line: int
    headings: list[str]
    columns: dict[int, Column]  # By place.


def read_csv(trace: Trace, text: str, options: TraceOptions, *, is_from_slurm: bool = False) -> None:
    header = _find_header(trace.name, text)
    if is_from_slurm or is_sacct(header.headings, header.delimiter):
        _read_sacct(trace, text, header, options)
        return
    _check_header(trace, header)

    def body() -> Iterator[tuple[int, list[str]]]:
        rows = _rows(trace.name, text, header.delimiter)
        return ((line, row) for line, row in rows if line > header.line and row != header.headings)

    def cells_at(*places: int) -> Iterator[str]:
        return (cell for _, row in body() for at in places if at < len(row) and 0 < len(cell := row[at]) <= CELL_MAX)

    # How one cell is spelled can settle what another means, so those are looked at first.
    numeric = [place for place, column in header.columns.items() if is_numeric(column)]
    submit = next(place for place, column in header.columns.items() if column.meaning == SUBMIT)
    mark = options.decimal or cells.decimal_mark_in(cells_at(*numeric))
    if mark is None and header.delimiter == "," and not any("," in cell for cell in cells_at(*numeric)):
        mark = DecimalMark.POINT
    if not header.columns[submit].unit and _are_spreadsheet_days(cells_at(submit), mark):
        raise UserError(
            f"{trace.name}: the submit times look like a spreadsheet's day numbers; format them as dates, or name "
            "the column 'submit (days)' or 'submit (s)'"
        )
    reader = RowReader(header.columns, mark, options.dates or dates.date_order_in(cells_at(submit)))
    for line, row in body():
        if trace.stops_at(line):
            break
        try:
            _check_width(row, header)
            trace.add(entry := reader.entry(line, row))
            if not entry.request:
                trace.remark(line, "Asking for no resource at all")
        except BadRowError as why:
            trace.fault(line, why)


def _read_sacct(trace: Trace, text: str, header: _Header, options: TraceOptions) -> None:
    reader = SacctReader(trace, f"{trace.name}, line {header.line}", header.headings)
    # sacct quotes nothing, so in its own output a quotation mark is part of a job's name.
    is_raw = header.delimiter == "|" and f'"{header.headings[0]}"' not in text[: 2**20]

    def body() -> Iterator[tuple[int, list[str]]]:
        rows = _rows(trace.name, text, header.delimiter, has_quoting=not is_raw)
        wanted = ((line, row) for line, row in rows if line > header.line and row != header.headings)
        return ((line, reader.whole(row) if is_raw else row) for line, row in wanted)

    at = reader.places["submit"]
    order = options.dates or dates.date_order_in(row[at][:CELL_MAX] for _, row in body() if at < len(row))
    reader.spell(options.decimal, order)
    for line, row in body():
        if trace.stops_at(line):
            break
        try:
            _check_width(row, header)
            reader.read(line, row)
        except BadRowError as why:
            trace.fault(line, why)
    reader.conclude()


def _rows(name: str, text: str, delimiter: str, *, has_quoting: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, each with its first line."""
    lines, line = StringIO(text, newline=None), 1
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    )
    try:
        for row in reader:
            if any(tidy := list(map(_tidied, row))):
                yield line, tidy
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{name}, line {line}: {error}; look for a quotation mark that is never closed") from None


def _tidied(cell: str) -> str:
    """An export with fixed widths may pad with NULs."""
    return (cell if cell.isascii() else cell.translate(_LOOK_ALIKES)).strip("\0").strip()


def _find_header(name: str, text: str) -> _Header:
    """The row, and the delimiter, that give the most known headings. A title may stand above it."""
    candidates = []
    for delimiter in _DELIMITERS:
        with suppress(UserError):  # It will be met again if this is the delimiter.
            for line, row in islice(_rows(name, text[: 2**20], delimiter), HEADER_WITHIN_ROWS):
                columns = {place: column for place, cell in enumerate(row) if (column := column_for(cell[:CELL_MAX]))}
                candidates.append(_Header(delimiter, line, row, columns))
    best = max(candidates, key=lambda header: len({each.meaning for each in header.columns.values()}), default=None)
    if best is None or not best.columns:
        raise UserError(f"{name} has no header row; start it with one such as name,submit,run time,pods,cpu,memory")
    return best


def _check_header(trace: Trace, header: _Header) -> None:
    place, headings = f"{trace.name}, line {header.line}", dict[str, str]()
    for at, column in header.columns.items():
        if column.meaning in headings:
            both = f"{headings[column.meaning]!r} and {header.headings[at]!r}"
            raise UserError(f"{place}: the columns {both} both give the {column.meaning}; remove or rename one")
        headings[column.meaning] = header.headings[at]
    others = [repr(each[:40]) for at, each in enumerate(header.headings) if each and at not in header.columns]
    unknown = ", ".join(others[:20])
    if missing := [repr(each) for each in REQUIRED if each not in headings]:
        remedy = f"add it, or rename one of {unknown}" if unknown else "add it"
        raise UserError(f"{place}: the header has no column {' and no column '.join(missing)}; {remedy}")
    if unknown:
        trace.notes.append(f"These columns are not known, and have no effect: {unknown}.")
    if not any(map(is_resource, header.columns.values())):
        trace.notes.append("No column names a resource, so each pod asks for 1 CPU.")


def _check_width(row: list[str], header: _Header) -> None:
    """Empty cells at the end are harmless. But a cell too few or too many may have shifted the others."""
    named = max(place for place, heading in enumerate(header.headings) if heading) + 1
    if any("\n" in row[place] for place in header.columns if place < len(row)):
        raise BadRowError("a cell has a line break; remove it, or look for a quotation mark that is never closed")
    if any(row[named:]):
        raise BadRowError(
            f"it has more cells than the header's {named}; put quotes around any with {header.delimiter!r}"
        )
    if len(row) < named:
        raise BadRowError(f"it has only {len(row)} of the header's {named} cells; fill it up with empty ones")


def _are_spreadsheet_days(submits: Iterator[str], mark: DecimalMark | None) -> bool:
    has_fraction = False
    for text in submits:
        try:
            value = cells.number(text, mark)
        except BadRowError:
            return False
        if not _SPREADSHEET_DAYS[0] < value < _SPREADSHEET_DAYS[1]:
            return False
        has_fraction |= value != int(value)
    return has_fraction
