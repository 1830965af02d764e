"""A request to the API server, in the words of an RBAC rule."""

import json
import re
from dataclasses import dataclass

_PATH = re.compile(
    r"/(?:api|apis/[^/]+)/[^/]+"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?(?P<subresource>/.+)?"
)
_WRITES = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


@dataclass(frozen=True)
class Call:
    verb: str  # get, list, watch, create, update, patch or delete.
    resource: str  # Such as "pods" or "pods/binding". For anything else, such as "/version", the path.
    namespace: str | None
    name: str | None
    query: dict
    body: bytes

    @classmethod
    def parse(cls, method, path, query, body):
        match = _PATH.fullmatch(path)
        if not match:
            return cls(_WRITES.get(method, "get"), path, None, None, query, body)
        read = "watch" if query.get("watch") in {"1", "true"} else "get" if match["name"] else "list"
        resource = match["resource"] + (match["subresource"] or "")
        return cls(_WRITES.get(method, read), resource, match["namespace"], match["name"], query, body)

    @property
    def json(self):
        return json.loads(self.body)

    def matches(self, pattern, name=None, where=None):
        """`pattern` is a verb and a resource, such as "create pods/binding". Each may be "*" or "one|another"."""
        verbs, resources = pattern.split()
        return (
            (verbs == "*" or self.verb in verbs.split("|"))
            and (resources == "*" or self.resource in resources.split("|"))
            and name in {None, self.name}
            and (where is None or where(self))
        )
