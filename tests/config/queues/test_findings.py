"""Each fault alone gives one finding, at its level, with the words that lead to the remedy."""

import pytest

from moorage.config.queues.findings import SHOWN_MAX, Level
from moorage.config.queues.reader import read_queues
from tests.config.queues.documents import document, only_finding, queue


def leaf(keys):
    return document(f"name: lab, {keys}")


def nested(outer, *inner):
    return document(f"name: lab, {outer}, queues: [{', '.join(f'{{{each}}}' for each in inner)}]")


def most(amounts):
    return leaf(f"resources: {{max: {{{amounts}}}}}")


def limits(*entries):
    return f"limits: [{', '.join(f'{{{entry}}}' for entry in entries)}]"


def ruled(rule):
    queues = "name: jobs", "name: homes, parent: true", "name: sites, queues: [{name: oslo}]", "name: Loud"
    return document(*queues, partition=f"placementrules: [{{{rule}}}]")


def partition(keys):
    return document(partition=keys)


FEW, MORE = "maxapplications: 2", "maxapplications: 3"
PODS_2, PODS_3 = "maxresources: {pods: 2}", "maxresources: {pods: 3}"
SURE_OF_2 = "resources: {guaranteed: {pods: 2}}"

ERRORS = {
    "a list for a document": ("- partitions", "Start it with the key partitions"),
    "no partitions": ("partitions: []", "No partition is named default"),
    "two default partitions": (document() + "- {name: DEFAULT, queues: [{name: a, adminacl: a}]}", "on line 2"),
    "a partition without queues": ("partitions: [{name: default}]", "has no queues"),
    "a mistyped key": (leaf("resorces: {}"), "Did you mean resources?"),
    "a strange key": (leaf("owner: ada"), "Use one of name, parent"),
    "a repeated key": (leaf("parent: true, parent: true"), "already given on line 7"),
    "one key in two spellings": (leaf("adminacl: a, adminACL: b"), "second spelling"),
    "a map for a list": (leaf("queues: {name: a}"), "with a dash"),
    "a list for a name": (document("name: [a]"), "name cannot be this list"),
    "a merge of text": (leaf("<<: text"), "cannot merge"),
    "a placeholder": (leaf("maxapplications: {{ count }}"), "Render the template"),
    "a word for a switch": (leaf("parent: maybe"), "true or false"),
    "a negative count": (leaf("maxapplications: -2"), "not negative"),
    "an endless count": (leaf("maxapplications: 1e999"), "whole number"),
    "a root with capitals": (document().replace("root", "ROOT"), "Write root"),
    "an empty guarantee on the root": (document(root="adminacl: a\n    resources: {guaranteed: {}}"), "whole cluster"),
    "a queue without a name": (document("parent: true"), "has no name"),
    "a dot in a name": (document("name: a.b"), "not a queue name"),
    "a newline after a name": (document(r'name: "a\n"'), "not a queue name"),
    "twins": (document("name: lab", "name: LAB"), "on line 7 has the same name"),
    "two spaces in an ACL": (leaf("adminacl: 'ada  ops'"), "more than one space"),
    "an unknown suffix": (most("memory: 4K"), "Ki Mi Gi"),
    "thousandths of memory": (most("memory: 4m"), "only vcore takes m"),
    "half a device": (most("nvidia.com/gpu: 0.5"), "whole number"),
    "no amount": (most("pods: null"), "cannot be ''"),
    "too many cores": (most("vcore: 10P"), "63 bits"),
    "one byte too many": (most(f"memory: {2**63}"), "63 bits"),
    "a bad amount in a template": (leaf("parent: on, childtemplate: {resources: {max: {pods: x}}}"), "cannot be 'x'"),
    "a guarantee above the maximum": (
        leaf("resources: {guaranteed: {vcore: 1}, max: {vcore: 900m}}"),
        "1 against 900m",
    ),
    "a maximum above an ancestor's": (
        nested("resources: {max: {pods: 2}}", "name: a, queues: [{name: b, resources: {max: {pods: 3}}}]"),
        "above that of root.lab",
    ),
    "guarantees beyond the parent's": (
        nested(SURE_OF_2, f"name: a, {SURE_OF_2}", f"name: b, queues: [{{name: c, {SURE_OF_2}}}]"),
        "4 against 2",
    ),
    "guarantees beyond the parent's maximum": (
        nested("resources: {max: {pods: 3}}", f"name: a, {SURE_OF_2}", f"name: b, {SURE_OF_2}"),
        "more than root.lab may have",
    ),
    "more applications than the parent": (nested(FEW, f"name: a, {MORE}"), "its parent only 2"),
    "no count below a count": (nested(FEW, "name: a"), "must too"),
    "a limit for nobody": (leaf(limits(FEW)), "applies to nobody"),
    "a limit of nothing": (leaf(limits("users: [ada]")), "limits nothing"),
    "a limit of zeros": (leaf(limits("users: [ada], maxresources: {pods: 0}")), "is zero"),
    "a limit for no name": (leaf(limits(f"groups: [a@b], {FEW}")), "not a group name"),
    "two limits for one user": (leaf(limits(f"users: [ada], {FEW}", f"users: [ada], {PODS_2}")), "already has"),
    "a name after the wildcard": (leaf(limits(f"users: ['*', ada], {FEW}")), "Move '*' to the end"),
    "the wildcard as the only group": (leaf(limits(f"groups: ['*'], {FEW}")), "Name a group before it"),
    "a limit above its queue's count": (leaf(f"{FEW}, {limits(f'users: [ada], {MORE}')}"), "its queue only 2"),
    "a limit above its queue's maximum": (
        leaf("resources: {max: {pods: 2}}, " + limits(f"users: [ada], {PODS_3}")),
        "3 against 2",
    ),
    "a limit above an ancestor's wildcard": (
        nested(limits(f"users: ['*'], {PODS_2}"), "name: a, " + limits(f"users: [ada, lin], {PODS_3}")),
        "above the one in root.lab",
    ),
    "a limit that drops an ancestor's count": (
        nested(limits(f"groups: [ops], {FEW}"), "name: a, " + limits(f"groups: [ops], {PODS_2}")),
        "at most 2",
    ),
    "partition limits unlike the root's": (
        document(root="adminacl: a\n    " + limits(f"users: [a], {FEW}"), partition=limits(f"users: [a], {MORE}")),
        "keep one list",
    ),
    "an unknown node policy": (partition("nodesortpolicy: {type: binpack}"), "Did you mean binpacking?"),
    "a negative weight": (partition("nodesortpolicy: {resourceweights: {vcore: -1}}"), "not negative"),
    "an unknown rule": (ruled("name: provide"), "Did you mean provided?"),
    "the hidden rule": (ruled("name: recovery"), "not a placement rule"),
    "an unknown parent rule": (ruled("name: fixed, value: x, parent: {name: group}"), "'group' is not"),
    "a tag rule without a tag": (ruled("name: tag"), "has no value"),
    "a fixed rule with no path": (ruled("name: fixed, value: a..b"), "not a queue's name or path"),
    "a full path below a parent": (
        ruled("name: fixed, value: root.jobs, parent: {name: user}"),
        "cannot have a parent",
    ),
    "a rule to nowhere": (ruled("name: fixed, value: job"), "Did you mean jobs?"),
    "a rule through a leaf": (ruled("name: fixed, value: jobs.x, create: true"), "below the leaf 'jobs'"),
    "a rule to a queue with children": (ruled("name: fixed, value: sites"), "Name a leaf"),
    "a parent rule to a leaf": (ruled("name: user, parent: {name: fixed, value: jobs}"), "needs queues below it"),
    "an unknown filter": (ruled("name: user, filter: {type: denny, users: [a]}"), "Did you mean deny?"),
    "a star in a filter": (ruled("name: user, filter: {groups: ['*']}"), "write '.*'"),
    "an expression beyond RE2": (ruled("name: user, filter: {users: ['(?!a)b']}"), "RE2 syntax"),
    "a huge expression": (ruled(r"name: user, filter: {users: ['\pL{1000}']}"), "too large"),
    "a lone filter entry that is no name": (ruled("name: user, filter: {users: [a b]}"), "not a user name"),
}

NOT_PORTABLE = {
    "a key with capitals": (leaf("maxApplications: 4"), "Write maxapplications"),
    "a key with an underscore": (leaf("max_applications: 4"), "Write maxapplications"),
    "a quoted number": (leaf("maxapplications: '4'"), "Remove the quotes"),
    "a quoted switch": (leaf("parent: 'False'"), "Write false without quotes"),
    "a fraction of a core": (most("vcore: 0.25"), "Write 250m"),
    "a fraction of a unit": (most("memory: 2.5Ti"), "Write 2560Gi"),
    "one name for a list": (leaf(limits(f"groups: ops, {FEW}")), "Write ['ops']"),
    "a node policy with capitals": (partition("nodesortpolicy: {type: FAIR}"), "Write fair"),
    "a name that starts like the root": (ruled("name: fixed, value: rootstock, create: true"), "mistakes"),
    "a rule to a name with capitals": (ruled("name: fixed, value: loud"), "lower case"),
    "a parent rule to an unmarked parent": (ruled("name: user, parent: {name: fixed, value: sites}"), "parent: true"),
}

WARNINGS = {
    "only comments": ("# Nothing yet.\n", "built-in queues apply"),
    "a second partition": (document() + "- {name: spare, queues: [{name: a, adminacl: a}]}", "no effect"),
    "a root with siblings": (document() + "  - name: stray\n", "root.root"),
    "no ACL at all": (document(root="parent: true"), "every application will be rejected"),
    "an ACL below an open one": (leaf("submitacl: ada"), "root admits everyone"),
    "a space after a comma": (leaf("adminacl: 'ada, lin'"), "'lin' follows a space"),
    "a star among names": (leaf("adminacl: 'ada,*'"), "write '*' alone"),
    "an empty item": (leaf("queues: [null]"), "is skipped"),
    "an empty count": (leaf("maxapplications: "), "so it is no limit"),
    "an octal count": (leaf("maxapplications: 020"), "counts as 16"),
    "a fractional count": (leaf("maxapplications: 2.5"), "counts as 2"),
    "cpu": (most("cpu: 8"), "Did you mean vcore?"),
    "a mistyped resource": (most("memroy: 8Gi"), "Did you mean memory?"),
    "a mistyped device": (most("nvida.com/gpu: 1"), "Did you mean nvidia.com/gpu?"),
    "a resource without a domain": (most("licences: 1"), "the pods' requests"),
    "memory without a unit": (most("memory: 4096"), "only 4096 bytes"),
    "a maximum of zeros": (most("vcore: 0"), "stops the queue's pods"),
    "a mistyped property": (leaf("properties: {priority.ofset: 1}"), "Did you mean priority.offset?"),
    "a bad property, however many inherit it": (nested("properties: {preemption.delay: 0s}", "name: a"), "above zero"),
    "a template on a leaf": (leaf("childtemplate: {resources: {max: {pods: x}}}"), "no effect on a leaf"),
    "an unknown resolver": (partition("usergroupresolver: {type: LDAP}"), "Did you mean ldap?"),
    "a needless value": (ruled("name: user, value: x"), "ignores its value"),
    "denying nobody": (ruled("name: user, filter: {type: deny}"), "off for everyone"),
    "an expression among names": (ruled("name: user, filter: {users: [ada, '^b']}"), "alone in its list"),
}

FLAWLESS = {
    "maxima that add up to more than the parent's": nested(
        "resources: {max: {pods: 2}}", "name: a, resources: {max: {pods: 2}}", "name: b, resources: {max: {pods: 2}}"
    ),
    "a maximum above a sibling's": document(
        "name: a, resources: {max: {pods: 1}}, queues: [{name: c}]", "name: b, resources: {max: {pods: 9}}"
    ),
    "a limit above a sibling's": document(
        "name: a, " + limits(f"users: [ada], {FEW}"), "name: b, " + limits(f"users: [ada], {MORE}")
    ),
    "a named limit rather than the wildcard above": nested(
        limits(f"users: [ada], {MORE}", f"users: ['*'], {FEW}"), "name: a, " + limits(f"users: [ada], {MORE}")
    ),
    "the largest amount": most(f"memory: {2**63 - 1}"),
    "other resources": most("nvidia.com/gpumem: 1, example.org/fpga: 1, hugepages-1Gi: 4 Gi"),
    "labels among properties": leaf("properties: {owner: ada, quota.preemption.delay: 0s}"),
    "a rule that creates below a parent": ruled(
        "name: fixed, value: a.b, create: y, parent: {name: fixed, value: homes}"
    ),
    "a fixed rule below one that is not": ruled("name: fixed, value: anything, parent: {name: user}"),
}


def cases(table):
    return [pytest.param(*case, id=name) for name, case in table.items()]


@pytest.mark.parametrize(("text", "words"), cases(ERRORS))
def test_an_error_refuses_the_document(text, words):
    finding = only_finding(text)
    assert (finding.level, read_queues(text).config) == (Level.ERROR, None)
    assert words in finding.message


@pytest.mark.parametrize(("text", "words"), cases(NOT_PORTABLE))
def test_what_only_yunikorn_would_refuse_is_accepted(text, words):
    finding = only_finding(text)
    assert finding.level is Level.NOT_PORTABLE
    assert words in finding.message
    assert read_queues(text).config


@pytest.mark.parametrize(("text", "words"), cases(WARNINGS))
def test_what_cannot_do_as_meant_is_accepted_with_a_warning(text, words):
    finding = only_finding(text)
    assert finding.level is Level.WARNING
    assert words in finding.message
    assert read_queues(text).config


@pytest.mark.parametrize("text", FLAWLESS.values(), ids=FLAWLESS)
def test_what_only_resembles_a_fault_gives_no_finding(text):
    assert read_queues(text).findings == ()


def test_a_document_with_only_other_partitions_is_refused():
    reading = read_queues(document(partition="name: production"))
    assert reading.config is None
    assert "No partition is named default" in reading.of_level(Level.ERROR)[0].problem


def test_all_faults_come_at_once_each_with_its_line_and_queue():
    text = """\
partitions:
  - queues:
      - submitacl: "*"
        queues:
          - resources:
              max:
                vcore: 1.5
                memory: lots
            colour: red
            name: Inner
        name: outer
    nodesortpolicy:
      type: random
"""
    assert [(each.line, each.level, each.queue) for each in read_queues(text).findings] == [
        (7, Level.NOT_PORTABLE, "root.outer.inner"),
        (8, Level.ERROR, "root.outer.inner"),
        (9, Level.ERROR, "root.outer.inner"),
        (13, Level.ERROR, ""),
    ]


def test_a_flood_of_warnings_is_cut_short_and_hides_no_error():
    noisy = [f"name: q{number}, resources: {{max: {{cpu: 1}}}}" for number in range(SHOWN_MAX + 7)]
    reading = read_queues(document(*noisy, "name: not valid"))
    assert [len(reading.of_level(level)) for level in Level] == [1, 0, SHOWN_MAX]
    assert reading.omitted == 7


def test_a_flood_of_errors_stops_the_reading():
    reading = read_queues(document(*(f"name: q{number}, x: 1" for number in range(3 * SHOWN_MAX))))
    assert len(reading.findings) == SHOWN_MAX
    assert "Reading stopped here" in reading.findings[-1].problem


def test_strange_text_is_shown_short_and_harmless_to_a_terminal():
    message = only_finding(document(rf'name: "\e[2J{"x" * 5000}"')).message
    assert len(message) < 200
    assert message.isprintable()


def test_what_is_not_portable_means_what_it_seems_to():
    lab = queue(leaf("Max-Applications: '7', parent: 'true', resources: {max: {vcore: .5, memory: 1.5Gi}}"), "lab")
    assert (lab.max_applications, lab.is_parent, lab.maximum) == (7, True, {"cpu": 500, "memory": 3 * 2**29})
