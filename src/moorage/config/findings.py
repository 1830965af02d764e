"""What is wrong with a ConfigMap, in words for its administrator."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    config_map: str  # Its name.
    key: str
    problem: str  # What follows the key in a sentence, and then the remedy.
    is_error: bool = False  # A value was refused. Anything else is a warning, and does not fail the health check.

    def __str__(self) -> str:
        return f"{self.key} in {self.config_map} {self.problem}"
