"""Whom usage is charged to."""

from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.model.resources import Tally


class Account(NamedTuple):
    queue: str
    user: str
    namespace: str
    gpu_model: str = ""  # Of the node, for a pod that has a GPU there.


@dataclass(slots=True, eq=False)
class OpenAccount:
    """The pods of one account that run now. They have been charged up to `since_s`."""

    account: Account
    since_s: int
    amounts: Tally = field(default_factory=Tally)
