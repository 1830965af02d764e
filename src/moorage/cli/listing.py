"""Fetching a table, and printing it once or as it changes."""

import time
from collections.abc import Hashable
from contextlib import suppress
from typing import Generic

from msgspec.structs import replace

from moorage.cli.columns import Grid
from moorage.cli.output import TableOutput, as_json, closed_pipe_ignored, mention, print_lines, safe_output
from moorage.cli.remote import Remote, question
from moorage.cli.table_kinds import Kind, View
from moorage.model.errors import UserError
from moorage.web.tables.rows import AnyRow

POLL_S = 2
POLL_FACTOR = 4  # On a large cluster a watch pauses for so many times as long as its last answer took.
GONE = "Gone"  # The state of a row that the table no longer has.


class Listing(Generic[AnyRow]):
    def __init__(
        self, kind: Kind[AnyRow], remote: Remote, names: list[str], filters: dict[str, str], output: TableOutput
    ) -> None:
        self._kind, self._remote, self._names, self._output = kind, remote, names, output
        self._call = question(kind.path, {**filters, "name": names})
        self._view = View(is_wide=output is TableOutput.WIDE)
        self._grid, self._has_titles = Grid(kind.columns(self._view)), False
        self._trouble = ""

    @safe_output()
    def run(self, *, watch: bool) -> None:
        with closed_pipe_ignored():
            self._watch() if watch else self._show_once()

    def _show_once(self) -> None:
        rows = self._fetch()
        found = {row.name for row in rows}
        missing = [name for name in self._names if name not in found]
        if self._output is TableOutput.JSON:
            print_lines([as_json(rows, indent=2)])
        elif rows:
            self._print_rows(rows)
            for line in self._kind.footer(rows).splitlines():
                mention(line)
        elif not missing:
            mention(f"No {self._kind.noun}s found.")
        if missing:
            raise UserError(f"found no {self._kind.noun} named {', '.join(missing)}")

    def _watch(self) -> None:
        """Only the first answer must come. After that, the scheduler may restart while the watch goes on."""
        known: dict[Hashable, AnyRow] | None = None
        with suppress(KeyboardInterrupt):
            while True:
                began_s = time.monotonic()
                try:
                    latest = {self._kind.identity(row): row for row in self._fetch()}
                except UserError as error:
                    if known is None:
                        raise
                    self._note_trouble(f"{error}; still trying")
                else:
                    if known is None and not latest:
                        mention(f"No {self._kind.noun}s found yet.")
                    self._print_changes(known or {}, latest)
                    known = latest
                time.sleep(max(POLL_S, POLL_FACTOR * min(time.monotonic() - began_s, 10)))

    def _fetch(self) -> list[AnyRow]:
        table = self._remote.ask(self._call, self._kind.table)
        self._view.now_s = table.now
        self._note_trouble("" if table.ready else "the scheduler is not ready, so this may be partial or out of date")
        return sorted(table.rows, key=self._kind.order)

    def _note_trouble(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            mention(f"moorage: {trouble}")
        self._trouble = trouble

    def _print_changes(self, before: dict[Hashable, AnyRow], after: dict[Hashable, AnyRow]) -> None:
        gist = self._kind.gist
        changed = [row for key, row in after.items() if key not in before or gist(before[key]) != gist(row)]
        changed += [replace(row, state=GONE) for key, row in before.items() if key not in after]
        if self._output is TableOutput.JSON:
            print_lines(map(as_json, changed))
        elif changed:
            self._print_rows(changed)

    def _print_rows(self, rows: list[AnyRow]) -> None:
        print_lines(self._grid.lines(rows, with_titles=not self._has_titles))
        self._has_titles = True
