"""Queue documents from fragments in YAML's flow style."""

from pathlib import Path

from moorage.config.queues.reader import read_queues

PROJECT = Path(__file__).parents[3]
EXAMPLES = sorted((PROJECT / "examples" / "queues").glob("*.yaml"))


def document(*queues, root="submitacl: '*'", partition=""):
    """Each queue is what stands between its braces. The partition's keys are on line 2, the first queue on line 7."""
    children = "".join(f"    - {{{queue}}}\n" for queue in queues)
    return (
        f"partitions:\n- {partition or 'name: default'}\n  queues:\n  - name: root\n    {root}\n    queues:\n{children}"
    )


def accepted(text):
    reading = read_queues(text)
    assert reading.config is not None, [str(finding) for finding in reading.findings]
    return reading.config


def queue(text, path):
    found = accepted(text).root
    for name in path.split("."):
        [found] = (child for child in found.children if child.name == name)
    return found


def only_finding(text):
    reading = read_queues(text)
    assert len(reading.findings) == 1, [str(finding) for finding in reading.findings]
    return reading.findings[0]


def wide(queues):
    return document(*(f"name: q{number}, resources: {{max: {{vcore: {number + 1}}}}}" for number in range(queues)))
