"""How far from its first estimate each job has started."""

from collections import OrderedDict

from moorage.engine.facts import Fact, PodBound
from moorage.engine.view import View
from moorage.web.metrics.exposition import Family, Text, label
from moorage.web.metrics.histogram import Histogram

JOBS_MAX = 1000  # So many can be in the middle of their bindings, and each still count once.

_ERROR = Family("moorage_start_estimate_error_seconds", "histogram", "From a job's first estimate to its start.")


class EstimateErrors:
    """The pods of an application that were told the same start, as a gang's are, count once."""

    def __init__(self, view: View) -> None:
        self._view, self._counted = view, OrderedDict[tuple[int, float], None]()
        self._errors = {
            side: Histogram(1, 10, 60, 300, 900, 1800, 3600, 10800, 21600, 86400) for side in ("early", "late")
        }

    def note(self, fact: Fact) -> None:
        if type(fact) is not PodBound or fact.estimate_s is None or fact.waited_s is None or not fact.application:
            return
        if (job := (hash((fact.application.namespace, fact.application.id)), fact.estimate_s)) not in self._counted:
            self._counted[job] = None
            if len(self._counted) > JOBS_MAX:
                self._counted.popitem(last=False)
            error_s = int(self._view.now_s) - fact.estimate_s
            self._errors["late" if error_s > 0 else "early"].observe(abs(error_s))

    def text(self) -> Text:
        yield _ERROR.header
        for side, errors in self._errors.items():
            yield errors.series(_ERROR, label("started", side))
