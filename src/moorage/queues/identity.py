"""Which application a pod belongs to, which queue it asks for, and who sent it."""

from typing import NamedTuple

import msgspec

from moorage.config.settings import Settings
from moorage.model.namespace import Namespace
from moorage.model.pod import YUNIKORN, Pod

NOBODY = "nobody"
_UNIQUE = "-uniqueautogen"


class Key(NamedTuple):
    """The namespace is part of it, so that no tenant can join another's application and spend its quota."""

    namespace: str
    id: str
    ended: object = None  # Sets a failed application apart from the next with its id.


class User(msgspec.Struct, frozen=True, gc=False):
    user: str | None = None
    groups: tuple[str, ...] | None = None


def application_id(pod: Pod, *, unique: bool) -> str:
    if given := _application_ids(pod):
        return given[0].removesuffix(_UNIQUE) + f"-{pod.uid}" if given[0].endswith(_UNIQUE) else given[0]
    return f"{pod.namespace[:26]}-{pod.uid}" if unique else f"yunikorn-{pod.namespace}-autogen"[:63]


def application_key(pod: Pod, settings: Settings) -> Key:
    namespace = "" if settings.applications_span_namespaces else pod.namespace
    return Key(namespace, application_id(pod, unique=settings.unique_application_ids))


def tags(pod: Pod, namespace: Namespace | None, *, is_running: bool) -> dict[str, str]:
    """What a `tag` rule can place by. YuniKorn's other tags hold JSON, which is no queue's name."""
    return {
        "namespace": pod.namespace,
        "namespace.parentqueue": namespace.parent_queue if namespace else "",
        "namespace.resourcemaxapps": str(namespace.quota.max_applications or "") if namespace else "",
        "application.create.force": str(is_running).lower(),
        "imagepullsecrets": pod.pull_secrets,
        f"{YUNIKORN}creationtime": str(pod.created_s),
    }


def requested_queue(pod: Pod) -> str:
    return next(iter(_queues(pod)), "")


def contradictions(pod: Pod) -> list[str]:
    """Where the several keys that can name an application or a queue disagree."""
    return [
        f"The pod names more than one {what}; {names[0]!r} is used and {other!r} is ignored."
        for what, names in (("application", _application_ids(pod)), ("queue", _queues(pod)))
        for other in names[1:]
    ]


def submitter(pod: Pod) -> tuple[str, tuple[str, ...]]:
    """The user, and the groups if the pod gives any."""
    try:
        fields = msgspec.json.decode(pod.annotations.user_info or "{}", type=dict[str, object])
        info = msgspec.convert({key.lower(): value for key, value in fields.items()}, User)
    except (msgspec.DecodeError, RecursionError):
        info = User()
    return info.user or NOBODY, info.groups or ()


def _application_ids(pod: Pod) -> list[str]:
    label = pod.labels.get
    return _distinct(
        label(f"{YUNIKORN}app-id"), pod.annotations.app_id, label("applicationId"), label("spark-app-selector")
    )


def _queues(pod: Pod) -> list[str]:
    return _distinct(pod.labels.get(f"{YUNIKORN}queue"), pod.annotations.queue, pod.labels.get("queue"))


def _distinct(*names: str | None) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]
