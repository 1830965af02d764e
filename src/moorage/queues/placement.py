"""Which queue a new application goes to."""

from collections.abc import Sequence
from dataclasses import dataclass

from moorage.config.queues.schema import QUEUE_NAME, ROOT, RuleName, RuleSpec
from moorage.model.refusal import Reason, Refusal
from moorage.queues.queue import Queue
from moorage.queues.tree import RECOVERY, QueueTree

DEPTH_MAX = 32

Path = tuple[str, ...]  # The names below the root.


@dataclass(frozen=True, slots=True)
class Submission:
    user: str
    groups: tuple[str, ...]
    requested_queue: str
    tags: dict[str, str]  # Keys are in lower case.


class RejectedError(Exception):
    """No later rule may place the application either."""


class _PassedOverError(Exception):
    """The rule has no result."""


def place(tree: QueueTree, rules: Sequence[RuleSpec], submission: Submission) -> Path:
    """The leaf may not exist yet. Raises `RejectedError`, with what each rule made of the application."""
    excuses = []
    for number, rule in enumerate(rules, 1):
        try:
            return _open_to(tree, _result(tree, rule, submission), submission)
        except _PassedOverError as excuse:
            excuses.append(f"rule {number} ({rule.name}): {excuse}")
    if tree.find(f"{ROOT}.default"):
        try:
            return _open_to(tree, ("default",), submission)
        except _PassedOverError as excuse:
            excuses.append(f"the fallback: {excuse}")
    raise RejectedError(f"no placement rule matched; {'; '.join(excuses)}")


def _result(tree: QueueTree, rule: RuleSpec, submission: Submission) -> Path:
    if not rule.filter.applies_to(submission.user, submission.groups):
        raise _PassedOverError(f"its filter leaves out user {submission.user}")
    name = _candidate(rule, submission)
    if rule.is_full_path or (rule.name in (RuleName.PROVIDED, RuleName.TAG) and name.startswith(f"{ROOT}.")):
        path = _checked(name.split(".")[1:])
    else:
        own = _checked(name.split(".") if rule.name is RuleName.FIXED else [name.replace(".", "_dot_")])
        path = (_parent(tree, rule.parent, submission) if rule.parent else ()) + own
    if tree.nearest(path)[1] and not rule.create:
        raise _PassedOverError(f"queue {_shown(path)} does not exist")
    return path


def _candidate(rule: RuleSpec, submission: Submission) -> str:
    name, lack = {
        RuleName.PROVIDED: (submission.requested_queue, "the pod names no queue"),
        RuleName.TAG: (submission.tags.get(rule.value, ""), f"the application has no tag {rule.value}"),
        RuleName.USER: (submission.user, ""),
        RuleName.FIXED: (rule.value, ""),
    }[rule.name]
    if not name:
        raise _PassedOverError(lack)
    return name


def _parent(tree: QueueTree, rule: RuleSpec, submission: Submission) -> Path:
    path = _result(tree, rule, submission)
    nearest, missing = tree.nearest(path)
    if nearest.is_leaf and not missing:
        raise RejectedError(f"a parent rule gave queue {nearest.path}, which is a leaf")
    return path


def _open_to(tree: QueueTree, path: Path, submission: Submission) -> Path:
    nearest, missing = tree.nearest(path)
    if path[:1] == (RECOVERY,):
        raise _PassedOverError(f"queue {_shown(path)} is only for pods that are running already")
    if not nearest.admits(submission.user, submission.groups):
        raise _PassedOverError(f"user {submission.user} may not submit to queue {nearest.path}")
    flaw = "is draining" if nearest.is_draining else ""
    if missing and (flaw := flaw or ("is a leaf" if nearest.is_leaf else "")):
        raise RejectedError(f"queue {_shown(path)} cannot be made, because {nearest.path} {flaw}")
    if not missing and (flaw := flaw or ("" if nearest.is_leaf else "is a parent")):
        raise _PassedOverError(f"queue {nearest.path} {flaw}")
    return path


def _checked(names: Sequence[str]) -> Path:
    if len(names) > DEPTH_MAX:
        raise RejectedError(f"a queue's path may have at most {DEPTH_MAX} parts")
    for name in names:
        if not QUEUE_NAME.fullmatch(name):
            raise RejectedError(f"invalid queue name {name[:80]!r}: use 1 to 64 of a-z A-Z 0-9 _ : # / @ -")
    return tuple(name.lower() for name in names)


def _shown(path: Path) -> str:
    return ".".join((ROOT, *path))


def is_named_by(requested: str, leaf: Queue) -> bool:
    """Whether a pod that asked for this queue got it. A short name is met under any parent."""
    name = requested.lower()
    return name == leaf.path or name.replace(".", "_dot_") == leaf.spec.name


def no_queue(cause: str) -> Refusal:
    """The refusal for a pod that waits for its queue instead of being rejected."""
    return Refusal(Reason.SKIPPED, f"Waiting for a queue that takes it: {cause}")
