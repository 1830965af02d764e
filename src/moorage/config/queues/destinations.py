"""Where the `fixed` rules at the start of a chain lead is known beforehand, so it is checked against the queues."""

from itertools import takewhile

from moorage.config.queues.document import Queue, Rule
from moorage.config.queues.findings import Findings, quoted
from moorage.config.queues.schema import ROOT, RuleName, RuleSpec


class Destinations:
    def __init__(self, root: Queue, findings: Findings) -> None:
        self._root, self._findings = root, findings
        self._children: dict[int, dict[str, Queue]] = {}  # By the parent's identity, then by name in lower case.

    def check(self, rule: Rule, spec: RuleSpec) -> None:
        chain = _chain(spec)
        fixed = list(takewhile(lambda each: each.name is RuleName.FIXED, chain))
        if not fixed:
            return
        names = [name for each in fixed for name in each.value.split(".")][fixed[0].is_full_path :]
        found = self._existing(names)
        line, leads_to = rule.line(), f"The rule leads to {quoted('.'.join([ROOT, *names]))}"
        if len(found) <= len(names):
            self._check_missing(found[-1], names[len(found) - 1], line, leads_to, create=spec.create)
            return
        self._check_kind(found[-1], line, leads_to, goes_on=len(fixed) < len(chain))
        if not spec.create and any(queue.name != queue.name.lower() for queue in found):
            problem = f"{leads_to}, which YuniKorn fails to find because a queue's name has capitals."
            self._findings.not_portable(line, problem, "Write the queues' names in lower case.")

    def _existing(self, names: list[str]) -> list[Queue]:
        """The root, and the queues of the path for as far as they exist."""
        found = [self._root]
        for name in names:
            if (child := self._children_of(found[-1]).get(name)) is None:
                break
            found.append(child)
        return found

    def _children_of(self, queue: Queue) -> dict[str, Queue]:
        if id(queue) not in self._children:
            self._children[id(queue)] = {child.name.lower(): child for child in queue.queues}
        return self._children[id(queue)]

    def _check_missing(self, last: Queue, missing: str, line: int, leads_to: str, *, create: bool) -> None:
        if not last.is_parent:
            self._findings.error(
                line, f"{leads_to}, below the leaf {quoted(last.name)}.", "Give that queue parent: true."
            )
        elif not create:
            meant = self._findings.nearest(missing, tuple(self._children_of(last)))
            remedy = f"Did you mean {meant}?" if meant else "Add the queue, or give the rule create: true."
            self._findings.error(line, f"{leads_to}, but there is no queue {missing}.", remedy)

    def _check_kind(self, queue: Queue, line: int, leads_to: str, *, goes_on: bool) -> None:
        if not goes_on and queue.is_parent:
            self._findings.error(line, f"{leads_to}, a parent, where no application can run.", "Name a leaf.")
        elif goes_on and not queue.is_parent:
            self._findings.error(line, f"{leads_to}, a leaf, and needs queues below it.", "Give it parent: true.")
        elif goes_on and not queue.parent:
            problem = f"{leads_to}, which YuniKorn takes for a leaf in spite of its children."
            self._findings.not_portable(line, problem, "Give that queue parent: true.")


def _chain(rule: RuleSpec) -> list[RuleSpec]:
    """In the order of the path that they make."""
    return [rule] if rule.parent is None else [*_chain(rule.parent), rule]
