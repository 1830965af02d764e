"""What had to be assumed, said once however many objects it concerns."""

from collections import defaultdict

EXAMPLES_MAX = 3
NOTES_MAX = 30


class Notes:
    def __init__(self) -> None:
        self._subjects = defaultdict[str, dict[str, None]](dict)

    def add(self, sentence: str, subject: str = "") -> None:
        subjects = self._subjects[sentence]
        if subject:
            subjects[subject] = None

    def told(self) -> tuple[str, ...]:
        lines = [_line(sentence, list(subjects)) for sentence, subjects in self._subjects.items()]
        more = [f"And {len(lines) - NOTES_MAX:,} more."] if len(lines) > NOTES_MAX else []
        return (*lines[:NOTES_MAX], *more)


def _line(sentence: str, subjects: list[str]) -> str:
    more = f" and {len(subjects) - EXAMPLES_MAX:,} more" if len(subjects) > EXAMPLES_MAX else ""
    return f"{sentence.removesuffix('.')}: {', '.join(subjects[:EXAMPLES_MAX])}{more}." if subjects else sentence
