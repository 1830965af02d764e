"""The two kinds of subject that ACLs, filters and limits name."""

import re
from dataclasses import dataclass

from moorage.config.queues.findings import quoted
from moorage.config.queues.schema import GROUP_NAME, USER_NAME

QUEUE_NAME_REMEDY = "Use 1 to 64 of a-z A-Z 0-9 _ : # / @ - for each name."


@dataclass(frozen=True, slots=True)
class Subject:
    noun: str
    key: str  # Of the list that holds such names.
    pattern: re.Pattern[str]
    punctuation: str

    def is_name(self, text: str) -> bool:
        return self.pattern.fullmatch(text) is not None

    def not_a_name(self, text: str) -> str:
        return f"{quoted(text)} is not a {self.noun} name"

    @property
    def remedy(self) -> str:
        return f"Start with a letter or _, and go on with letters, digits or {self.punctuation} only."


USERS = Subject("user", "users", USER_NAME, "_ : # / . @ -")
GROUPS = Subject("group", "groups", GROUP_NAME, "_ : . -")
