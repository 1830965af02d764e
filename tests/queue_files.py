"""Builders of `queues.yaml` documents."""

import json

from tests.manifests import pod


def queue(name, *children, maximum=None, guaranteed=None, **fields):
    resources = {key: value for key, value in {"max": maximum, "guaranteed": guaranteed}.items() if value}
    return {
        "name": name,
        **({"resources": resources} if resources else {}),
        **({"queues": children} if children else {}),
        **fields,
    }


def document(*queues, rules=({"name": "provided"},), root=None, **partition):
    """JSON, which is YAML. Unless `root` says otherwise, everyone may submit."""
    top = queue("root", *queues, **({"submitacl": "*"} if root is None else root))
    return json.dumps({"partitions": [{"name": "default", "queues": [top], "placementrules": rules, **partition}]})


def identity(queue_name="", user="", groups=()):
    """The annotations that say where a pod wants to go, and who sent it."""
    values = {"queue": queue_name, "user.info": user and json.dumps({"user": user, "groups": groups})}
    return {f"yunikorn.apache.org/{key}": value for key, value in values.items() if value}


def job(name, queue_name="", count=1, *, user="", groups=(), **options):
    annotations = identity(queue_name, user, groups)
    return [pod(f"{name}-{number}", app=name, annotations=annotations, **options) for number in range(count)]
