"""Which nodes a selector picks."""

from collections.abc import Iterable

import numpy as np

from moorage.fit.table import Coded, Integers, Mask, NodeTable
from moorage.model.constraints import NodeRules
from moorage.model.node import Taint
from moorage.model.selectors import NodeSelector, NodeTerm, Requirement, Selector


def with_labels(table: NodeTable, selector: Selector) -> Mask:
    mask = table.everywhere()
    for requirement in selector:
        mask &= _meeting(requirement, table.label(requirement.key))
    return mask


def in_any(table: NodeTable, selectors: Iterable[Selector]) -> Mask:
    mask = ~table.everywhere()
    for selector in selectors:
        mask |= with_labels(table, selector)
    return mask


def selected_by(table: NodeTable, selector: NodeSelector) -> Mask:
    mask = ~table.everywhere()
    for term in selector.node_selector_terms:
        if term.match_expressions or term.match_fields:
            mask |= _matching_term(table, term)
    return mask


def taint_sets_of(table: NodeTable) -> Coded[tuple[Taint, ...]]:
    return table.coded("taints", lambda node: node.taints)


def untolerated(table: NodeTable, rules: NodeRules, effects: tuple[str, ...]) -> Integers:
    """How many taints with these effects each node has that the pod does not tolerate."""
    taint_sets = taint_sets_of(table)
    counts = [
        sum(each.effect in effects and not rules.tolerates(each) for each in taints) for taints in taint_sets.codes
    ]
    return np.array(counts, np.int64)[taint_sets.column]


def _matching_term(table: NodeTable, term: NodeTerm) -> Mask:
    mask = with_labels(table, term.match_expressions)
    for requirement in term.match_fields:
        names: Coded[str | None] = table.coded("names", lambda node: node.name)
        mask &= _meeting(requirement, names) & _is_valid_field(requirement)
    return mask


def _is_valid_field(requirement: Requirement) -> bool:
    return (
        requirement.key == "metadata.name" and requirement.operator in ("In", "NotIn") and len(requirement.values) == 1
    )


def _meeting(requirement: Requirement, values: Coded[str | None]) -> Mask:
    # All values that a list leaves out get the same answer, which spares a walk over thousands of host names.
    is_list = requirement.operator in ("In", "NotIn")
    verdicts = np.full(len(values.codes), requirement.admits(None))
    for value in requirement.values if is_list else values.codes:
        if value in values.codes:
            verdicts[values.codes[value]] = requirement.admits(value)
    return verdicts[values.column]
