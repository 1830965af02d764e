"""When a pod is submitted, and for how long it runs."""

import math
from collections.abc import Iterable

from msgspec import field

from moorage.config.syntax import BadValueError, duration_s, trimmed
from moorage.manifests.documents import Document
from moorage.manifests.redaction import RUN_TIME
from moorage.model.meta import Wire

SUBMIT_AFTER = "moorage/submit-after"


class _Annotations(Wire, frozen=True):
    run_time: str | None = field(default=None, name=RUN_TIME)
    submit_after: str | None = field(default=None, name=SUBMIT_AFTER)


class _Metadata(Wire, frozen=True):
    annotations: _Annotations = _Annotations()


class _Annotated(Wire, frozen=True):
    metadata: _Metadata = _Metadata()


def annotated_s(key: str, *documents: Document) -> int | None:
    """From the first of these that has the annotation, rounded up to a whole second. Raises `UserError`."""
    for document in documents:
        annotations = document.read_as(_Annotated).metadata.annotations
        if (text := annotations.run_time if key == RUN_TIME else annotations.submit_after) is None:
            continue
        try:
            if (seconds := duration_s(trimmed(text))) >= 0:
                return math.ceil(seconds)
            wanted = "a duration without a minus sign"
        except BadValueError as expected:
            wanted = str(expected)
        raise document.error(f"{key} is {text[:40]!r}; write {wanted}", "metadata", "annotations", key)
    return None


def shortest(durations: Iterable[int | None]) -> int | None:
    return min((each for each in durations if each is not None), default=None)
