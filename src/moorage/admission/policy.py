"""Which pods the webhook touches, and whom it believes. It follows the objects that say so."""

from collections.abc import Sequence
from typing import Any

from moorage.admission.review import DeniedError, Requester
from moorage.admission.template import Template
from moorage.config.expressions import occurs_in
from moorage.config.revision import Revision, revise
from moorage.config.settings import Patterns, Settings
from moorage.engine.events import Changed, Deleted, Event, Listed, Unavailable
from moorage.model.config_map import ConfigMap
from moorage.model.disruption import PriorityClass
from moorage.model.kinds import CONFIG_MAP, NAMESPACE, PRIORITY_CLASS, Kind
from moorage.model.namespace import Namespace

FOLLOWED = CONFIG_MAP, NAMESPACE, PRIORITY_CLASS
OWN_LABEL = "app", "yunikorn"  # In the scheduler's namespace, it keeps the scheduler's own pods from waiting for it.
TRUST = "trusts_controllers", "system_users", "external_users", "external_groups"  # Fields of `Settings`.


class Policy:
    def __init__(self, namespace: str, scheduler_names: Sequence[str], scheduler_accounts: Sequence[str]) -> None:
        self.namespace = namespace
        self.scheduler_names = scheduler_names  # Pods are sent to the first.
        self.scheduler_users = {
            account if ":" in account else f"system:serviceaccount:{namespace}:{account}"
            for account in scheduler_accounts
        }
        self.revision = Revision()
        self.config_maps: dict[str, ConfigMap] = {}  # All three by name.
        self.namespaces: dict[str, Namespace] = {}
        self._classes: dict[str, PriorityClass] = {}
        self._unlisted = set(FOLLOWED)

    @property
    def settings(self) -> Settings:
        return self.revision.settings

    @property
    def is_complete(self) -> bool:
        return not self._unlisted

    def handle(self, event: Event) -> None:
        match event:
            case Listed(kind, objects):
                self._known(kind).clear()
                self._known(kind).update((subject.name, subject) for subject in objects)
            case Changed(kind, subject):
                self._known(kind)[subject.name] = subject
            case Deleted(kind, subject):
                self._known(kind).pop(subject.name, None)
            case Unavailable(kind):
                self._known(kind).clear()
            case _:
                return
        self._unlisted.discard(kind)
        if kind is CONFIG_MAP:
            self.revision = revise(self.revision, self.config_maps)

    def routes(self, namespace: str, pod: Template) -> bool:
        """Whether the pod is sent to the scheduler."""
        if namespace == self.namespace and OWN_LABEL in pod.labels.items():
            return False
        if (known := self.namespaces.get(namespace)) and known.is_processed is not None:
            return known.is_processed
        filters = "process_namespaces", "bypass_namespaces"
        if namespace in (self.namespace, "kube-system") and self.revision.doubt_about(*filters):
            return False  # The cluster's own pods must start, or nobody could mend the setting.
        self.require(*filters)
        return _passes(namespace, self.settings.process_namespaces, self.settings.bypass_namespaces)

    def reaches_scheduler(self, namespace: str, pod: Template) -> bool:
        """The scheduler takes any pod that names it, whatever the filters say."""
        return pod.spec.scheduler_name in self.scheduler_names or self.routes(namespace, pod)

    def labels(self, namespace: str) -> bool:
        if (known := self.namespaces.get(namespace)) and known.is_labelled is not None:
            return known.is_labelled
        if namespace not in (self.namespace, "kube-system"):
            self.require("label_namespaces", "no_label_namespaces")
        return _passes(namespace, self.settings.label_namespaces, self.settings.no_label_namespaces)

    def allows_preemption(self, priority_class: str) -> bool:
        return priority_class not in self._classes or self._classes[priority_class].allows_preemption

    def is_controller(self, requester: Requester) -> bool:
        return _matches(self.settings.system_users, requester.username)

    def may_name_others(self, requester: Requester) -> bool:
        settings = self.settings
        return (
            (settings.trusts_controllers and self.is_controller(requester))
            or _matches(settings.external_users, requester.username)
            or any(_matches(settings.external_groups, group) for group in requester.groups)
        )

    def require(self, *settings: str) -> None:
        """Raises `DeniedError` if one has been bad since the start. Unlike a guess, that can be retried."""
        if error := self.revision.doubt_about(*settings):
            raise DeniedError(
                f"This cannot be judged while {error.key} in the ConfigMap {self.namespace}/{error.config_map} is "
                "invalid. Ask an administrator to correct it."
            )

    def _known(self, kind: Kind) -> dict[str, Any]:
        return self.config_maps if kind is CONFIG_MAP else self.namespaces if kind is NAMESPACE else self._classes


def _passes(name: str, included: Patterns, excluded: Patterns) -> bool:
    return (not included or _matches(included, name)) and not _matches(excluded, name)


def _matches(patterns: Patterns, name: str) -> bool:
    return any(occurs_in(pattern, name) for pattern in patterns)
