"""What is wrong with a queue document, in words for its author."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum

SHOWN_MAX = 100  # Of each level.
_SEARCHES_MAX = 2000  # Looking for a near miss is slow, and a document can hold a million strange words.
_CANDIDATES_MAX = 200
_QUOTED_MAX = 70


class Level(StrEnum):
    ERROR = "error"  # The document is refused.
    NOT_PORTABLE = "not portable"  # The meaning is plain and is followed, but YuniKorn would refuse it.
    WARNING = "warning"  # It acts as in YuniKorn, which is unlikely to be what was meant.


@dataclass(frozen=True, slots=True)
class QueueFinding:
    level: Level
    line: int
    queue: str  # Its path, or nothing for what lies outside the queues.
    problem: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.queue}{': ' if self.queue else ''}{self.problem} {self.remedy}"

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


class GiveUpError(Exception):
    """Reading further would cost more than it tells."""


@dataclass(frozen=True, slots=True)
class Findings:
    """Collects findings about one queue. Those made by `about` share the collection."""

    queue: str = ""
    counts: Counter[Level] = field(default_factory=Counter)
    _kept: list[QueueFinding] = field(default_factory=list)
    _searches: dict[tuple[str, Iterable[str]], str | None] = field(default_factory=dict)

    def about(self, queue: str) -> "Findings":
        return Findings(queue, self.counts, self._kept, self._searches)

    def error(self, line: int, problem: str, remedy: str) -> None:
        if self.counts[Level.ERROR] == SHOWN_MAX - 1:
            self.give_up(line, f"Reading stopped here, at error number {SHOWN_MAX}.", "Correct the others first.")
        self._add(Level.ERROR, line, problem, remedy)

    def give_up(self, line: int, problem: str, remedy: str) -> None:
        self._add(Level.ERROR, line, problem, remedy)
        raise GiveUpError

    def not_portable(self, line: int, problem: str, remedy: str) -> None:
        self._add(Level.NOT_PORTABLE, line, problem, remedy)

    def warning(self, line: int, problem: str, remedy: str) -> None:
        self._add(Level.WARNING, line, problem, remedy)

    def in_order(self) -> tuple[QueueFinding, ...]:
        return tuple(sorted(self._kept, key=lambda finding: finding.line))

    def nearest(self, word: str, known: tuple[str, ...], likeness: float = 0.7) -> str | None:
        """The known word that `word` is most likely a slip for."""
        search = word[:_QUOTED_MAX].lower(), known
        if len(known) <= _CANDIDATES_MAX and len(self._searches) < _SEARCHES_MAX and search not in self._searches:
            self._searches[search] = next(iter(get_close_matches(search[0], known, 1, likeness)), None)
        return self._searches.get(search)

    def choices(self, word: str, known: Iterable[str]) -> str:
        """The remedy for a word that is not one of the known ones."""
        words = tuple(known)
        return f"Did you mean {meant}?" if (meant := self.nearest(word, words)) else f"Use one of {', '.join(words)}."

    def _add(self, level: Level, line: int, problem: str, remedy: str) -> None:
        self.counts[level] += 1
        if self.counts[level] <= SHOWN_MAX:
            self._kept.append(QueueFinding(level, line, self.queue, problem, remedy))


def quoted(text: str) -> str:
    """Short, on one line, and with invisible characters made visible."""
    return repr(text if len(text) <= _QUOTED_MAX else f"{text[:_QUOTED_MAX]}...")
