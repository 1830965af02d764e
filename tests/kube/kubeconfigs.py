"""Kubeconfigs and credential plugins for tests."""

import json
import shlex

import yaml

EXEC_VERSION = "client.authentication.k8s.io/v1"
SERVER = "https://127.0.0.1:1"


def kubeconfig(user=None, cluster=None, name="test"):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": SERVER, **(cluster or {})}}],
        "users": [{"name": name, "user": user or {}}],
    }


def save(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(document))
    return path


class Plugin:
    """A shell script that prints whatever it was last told to grant, after running `first`."""

    def __init__(self, folder, first=":"):
        self.path, self._answer, self._requests = folder / "plugin", folder / "answer", folder / "requests"
        self._requests.touch()
        answer, requests = shlex.quote(str(self._answer)), shlex.quote(str(self._requests))
        self.path.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> {requests}\n{first}\ncat {answer}\n')
        self.path.chmod(0o700)

    def grant(self, **status):
        self._answer.write_text(json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}))
        return self

    def user(self, **options):
        return {"exec": {"apiVersion": EXEC_VERSION, "command": str(self.path), **options}}

    @property
    def requests(self):
        return [json.loads(line) for line in self._requests.read_text().splitlines()]
