"""Which application a pod belongs to, which queue it asks for, and who sent it."""

from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec

from moorage.config.settings import Settings
from moorage.model.namespace import Namespace
from moorage.model.pod import YUNIKORN, Pod, named_ids

QUEUE, USER_INFO = f"{YUNIKORN}queue", f"{YUNIKORN}user.info"
NOBODY = "nobody"
_UNIQUE = "-uniqueautogen"


class Key(NamedTuple):
    """The namespace is part of it, so that no tenant can join another's application and spend its quota."""

    namespace: str
    id: str
    submission: str = ""  # A digest of user and queue, which tells apart pods that share a generated id.
    ended: object = None  # Sets a failed application apart from the next with its id.


class User(msgspec.Struct, frozen=True, gc=False):
    user: str | None = None
    groups: tuple[str, ...] | None = None


def application_id(pod: Pod, *, unique: bool) -> str:
    given = _application_ids(pod)
    chosen = given[0] if given else generated_id(pod.namespace, unique=unique)
    return f"{chosen.removesuffix(_UNIQUE)}-{pod.uid}" if chosen.endswith(_UNIQUE) else chosen


def generated_id(namespace: str, *, unique: bool) -> str:
    """For a pod that names no application. A unique one ends in a stand-in for the UID, which admission cannot know."""
    return namespace[:26] + _UNIQUE if unique else f"yunikorn-{namespace}-autogen"[:63]


def names_application(pod: Pod) -> bool:
    """Whether its sender chose its application's id. The webhook writes a generated one where they did not."""
    given = _application_ids(pod)
    return bool(given) and given[0] != generated_id(pod.namespace, unique=False) and not given[0].endswith(_UNIQUE)


def application_key(pod: Pod, settings: Settings) -> Key:
    name = application_id(pod, unique=settings.unique_application_ids)
    if name == generated_id(pod.namespace, unique=False):
        return Key(pod.namespace, name, _digest(submitter(pod), requested_queue(pod).lower()))
    return Key("" if settings.applications_span_namespaces else pod.namespace, name)


@lru_cache(maxsize=256)
def _digest(*parts: object) -> str:
    """Long enough that nobody can search for a queue name that gives another user's digest."""
    return sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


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
    ids, queues = _application_ids(pod), _queues(pod)
    if len(ids) <= 1 and len(queues) <= 1:
        return []
    return [
        f"The pod names more than one {what}; {names[0]!r} is used and {other!r} is ignored."
        for what, names in (("application", ids), ("queue", queues))
        for other in names[1:]
    ]


def submitter(pod: Pod) -> tuple[str, tuple[str, ...]]:
    """The user, and the groups if the pod gives any."""
    return _submitter(pod.annotations.user_info)


@lru_cache(maxsize=256)
def _submitter(user_info: str) -> tuple[str, tuple[str, ...]]:
    try:
        info = read_user(user_info or "{}")
    except ValueError:
        info = User()
    return info.user or NOBODY, info.groups or ()


def read_user(text: str) -> User:
    """Keys match in any case, as in Go. Raises `ValueError`."""
    try:
        fields = msgspec.json.decode(text, type=dict[str, object])
        return msgspec.convert({key.lower(): value for key, value in fields.items()}, User)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _application_ids(pod: Pod) -> list[str]:
    return named_ids(pod.labels, pod.annotations.app_id)


def _queues(pod: Pod) -> list[str]:
    return list(dict.fromkeys(filter(None, (pod.labels.get(QUEUE), pod.annotations.queue, pod.labels.get("queue")))))
