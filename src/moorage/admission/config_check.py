"""Whether a change to one of the two ConfigMaps may be made. It can take seconds, so it runs in its own process."""

import os
from collections.abc import Mapping

from moorage.admission.review import Verdict
from moorage.config.queues.findings import Level
from moorage.config.queues.reader import read_queues
from moorage.config.revision import Revision, review, revise
from moorage.model.config_map import ConfigMap

SHOWN_MAX = 10  # Of errors, and of warnings. The API server passes on 4,096 characters of warnings.
_NICENESS = 5


def check_in_child(before: Mapping[str, ConfigMap], after: Mapping[str, ConfigMap]) -> Verdict:
    os.nice(_NICENESS)  # Where cores are few, the answers about pods come first.
    return check_change(before, after)


def check_change(before: Mapping[str, ConfigMap], after: Mapping[str, ConfigMap]) -> Verdict:
    """Only a new mistake is refused, so that an old one never stands in the way of another repair."""
    old, new = revise(Revision(), before), revise(Revision(), after)
    known = set(review(before))
    errors: list[str] = []
    warnings: list[str] = []
    for each in review(after):
        (errors if each.is_error and each not in known else warnings).append(str(each))
    document, previous = new.queue_document, old.queue_document
    if document and not (previous and previous.text == document.text):
        where = f"{new.settings.policy_group}.yaml in {document.config_map}"
        for finding in read_queues(document.text).findings:
            remark = " (YuniKorn would refuse this.)" if finding.level is Level.NOT_PORTABLE else ""
            (errors if finding.level is Level.ERROR else warnings).append(f"{where}, {finding}{remark}")
    return Verdict(denial="\n".join(_first(errors)), warnings=_first(warnings))


def _first(messages: list[str]) -> list[str]:
    more = ["There are more. `moorage validate` lists them all."] if len(messages) > SHOWN_MAX else []
    return messages[:SHOWN_MAX] + more
