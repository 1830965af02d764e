"""Placement rules and their filters."""

import re

from moorage.config.expressions import EXPRESSIONS_MAX, check_expression
from moorage.config.queues.document import Filter, Rule
from moorage.config.queues.findings import Findings, quoted
from moorage.config.queues.names import GROUPS, QUEUE_NAME_REMEDY, USERS, Subject
from moorage.config.queues.schema import QUEUE_NAME, ROOT, WILDCARD, FilterSpec, Matcher, RuleName, RuleSpec
from moorage.config.syntax import BadValueError

_EXPRESSION_MARK = re.compile(r"[\^$*+?()\[{}|]")
_FILTER_TYPES = ("allow", "deny")
_VALUES = {RuleName.FIXED: "the queue", RuleName.TAG: "the tag, such as namespace"}


class RuleReader:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._expressions: set[str] = set()

    def rule(self, rule: Rule) -> RuleSpec | None:
        """None if this rule or one of its parents is too wrong to say where it leads."""
        parent = None if rule.parent is None else self.rule(rule.parent)
        rule_filter, name = self._filter(rule.filter), self._name(rule)
        if name is None:
            return None
        spec = RuleSpec(name, rule.value.lower() if name in _VALUES else "", rule.create, parent, rule_filter)
        is_sound = self._has_value(rule, name) and (name is not RuleName.FIXED or self._is_path(rule, spec))
        return spec if is_sound and (parent is None) == (rule.parent is None) else None

    def _name(self, rule: Rule) -> RuleName | None:
        if rule.name.lower() in tuple(RuleName):
            return RuleName(rule.name.lower())
        if rule.name or not rule.source.is_faulty:
            problem = f"{quoted(rule.name)} is not a placement rule." if rule.name else "The rule has no name."
            self._findings.error(rule.line("name"), problem, self._findings.choices(rule.name, RuleName))
        return None

    def _has_value(self, rule: Rule, name: RuleName) -> bool:
        if name in _VALUES and not rule.value:
            if not rule.source.is_faulty:
                self._findings.error(
                    rule.line(), f"The {name} rule has no value.", f"Add one that names {_VALUES[name]}."
                )
            return False
        if name not in _VALUES and rule.value:
            self._findings.warning(rule.line("value"), f"The {name} rule ignores its value.", "Remove the value.")
        return True

    def _is_path(self, rule: Rule, spec: RuleSpec) -> bool:
        line = rule.line("value")
        if not all(map(QUEUE_NAME.fullmatch, rule.value.split("."))):
            self._findings.error(line, f"{quoted(rule.value)} is not a queue's name or path.", QUEUE_NAME_REMEDY)
            return False
        if spec.is_full_path and rule.parent is not None:
            problem = f"{quoted(rule.value)} is a full path, so the rule cannot have a parent."
            self._findings.error(line, problem, "Remove the parent rule, or give only the end of the path.")
            return False
        if spec.value.startswith(ROOT) and not spec.is_full_path:
            problem = f"YuniKorn mistakes {quoted(rule.value)} for a full path."
            self._findings.not_portable(line, problem, "Give the full path, from root.")
        return True

    def _filter(self, written: Filter) -> FilterSpec:
        kind = written.type.lower()
        if kind and kind not in _FILTER_TYPES:
            remedy = self._findings.choices(kind, _FILTER_TYPES)
            self._findings.error(written.line("type"), f"{quoted(written.type)} is not a type of filter.", remedy)
        if kind == "deny" and not (written.users or written.groups or written.source.is_faulty):
            problem = "A deny filter that names nobody turns the rule off for everyone."
            self._findings.warning(written.line("type"), problem, "Add users or groups, or remove the filter.")
        return FilterSpec(kind == "deny", self._matcher(written, USERS), self._matcher(written, GROUPS))

    def _matcher(self, written: Filter, subject: Subject) -> Matcher | None:
        texts: list[str] = getattr(written, subject.key)
        if len(texts) == 1 and _EXPRESSION_MARK.search(texts[0]):
            self._check_expression(texts[0], written.line(subject.key, 0))
            return Matcher(expression=texts[0])
        for index, text in enumerate(texts):
            if not subject.is_name(text):
                report = self._findings.error if len(texts) == 1 else self._findings.warning
                remedy = "An expression must be alone in its list." if _EXPRESSION_MARK.search(text) else subject.remedy
                report(written.line(subject.key, index), f"{subject.not_a_name(text)}, and matches nobody.", remedy)
        return Matcher(frozenset(filter(subject.is_name, texts))) if texts else None

    def _check_expression(self, text: str, line: int) -> None:
        self._expressions.add(text)
        if len(self._expressions) > EXPRESSIONS_MAX:
            problem = f"The filters have more than {EXPRESSIONS_MAX:,} regular expressions."
            self._findings.give_up(line, problem, "Use lists of names.")
        try:
            check_expression(text)
        except BadValueError as expected:
            remedy = "To match everyone, write '.*'." if text == WILDCARD else f"Write a name, or {expected}."
            self._findings.error(line, f"The filter cannot use {quoted(text)}.", remedy)
