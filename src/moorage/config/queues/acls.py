"""An ACL's text: users, one space, groups."""

from moorage.config.queues.document import Queue
from moorage.config.queues.findings import Findings, quoted
from moorage.config.queues.names import GROUPS, USERS, Subject
from moorage.config.queues.schema import WILDCARD, Acl

NOBODY, _EVERYONE = Acl(), Acl(everyone=True)


def read_acl(queue: Queue, key: str, findings: Findings) -> Acl:
    text: str = getattr(queue, key)
    if not text:
        return NOBODY
    line = queue.line(key)
    users, _, groups = text.partition(" ")
    if " " in groups or len(text.split()) > 2:
        remedy = "Write users, one space, then groups, with only commas between names: 'ada,lin ops,qa'."
        findings.error(line, f"{key} has more than one space in {quoted(text)}.", remedy)
        return NOBODY
    if WILDCARD in (users, groups, text.strip()):
        return _EVERYONE
    if users.endswith(",") and groups:
        problem = f"In {key}, {quoted(groups)} follows a space, so it names groups."
        findings.warning(line, problem, "Remove the space if it names users, or else the comma.")
    return Acl(users=_names(users, USERS, line, findings), groups=_names(groups, GROUPS, line, findings))


def _names(text: str, subject: Subject, line: int, findings: Findings) -> frozenset[str]:
    names = set()
    for name in filter(None, text.split(",")):
        if subject.is_name(name):
            names.add(name)
        else:
            remedy = "To admit everyone, write '*' alone." if name == WILDCARD else subject.remedy
            findings.warning(line, f"{subject.not_a_name(name)}, so the ACL ignores it.", remedy)
    return frozenset(names)
