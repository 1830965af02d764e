"""The webhook's routes on a loopback port, called as the API server calls them."""

import asyncio
import base64
import copy
import json
from contextlib import asynccontextmanager

from aiohttp.test_utils import TestClient, TestServer

from moorage.admission.callers import Token
from moorage.admission.policy import Policy
from moorage.admission.routes import create_app
from moorage.engine.events import Changed
from moorage.model.kinds import KINDS
from moorage.queues.identity import USER_INFO
from tests.manifests import config_map, manifest, pod

CONTROLLER = "system:serviceaccount:kube-system:job-controller"
SCHEDULER = "system:serviceaccount:yunikorn:yunikorn-admin"
TOKEN = Token()
MUTATE, VALIDATE = f"/mutate/{TOKEN.text}", f"/validate-conf/{TOKEN.text}"


class DeniedError(Exception):
    pass


def claim(user, groups=("staff",)):
    return {USER_INFO: json.dumps({"user": user, "groups": groups}, separators=(",", ":"))}


def plain(name="p", **options):
    return pod(name, **{"schedulerName": "default-scheduler"} | options)


def annotations_of(subject):
    return subject["metadata"].get("annotations") or {}


def user_of(subject):
    return json.loads(annotations_of(subject).get(USER_INFO, "{}")).get("user")


def review(subject, old=None, by="ann"):
    request = {
        "uid": "7",
        "kind": {"kind": subject["kind"]},
        "operation": "UPDATE" if old else "CREATE",
        "namespace": subject["metadata"]["namespace"],
        "name": subject["metadata"]["name"],
        "userInfo": {"username": by, "groups": ["staff"]},
        "object": subject,
        "oldObject": old,
    }
    return {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}


class Webhook:
    def __init__(self, names=("yunikorn",), accounts=("yunikorn-admin",)):
        self.policy = Policy("yunikorn", names, accounts)
        self.warnings = []
        for name in ("default", "kube-system", "yunikorn"):
            self.add_namespace(name)

    def learn(self, subject):
        kind = KINDS[subject["kind"]]
        self.policy.handle(Changed(kind, kind.convert(subject)))

    def add_namespace(self, name, **switches):
        annotations = {f"yunikorn.apache.org/namespace.{key}": text for key, text in switches.items()}
        self.learn(manifest("v1", "Namespace", name, annotations=annotations))

    def configure(self, family, **values):
        keys = {f"admissionController.{family}.{key}": text for key, text in values.items()}
        self.learn(config_map("yunikorn-configs", keys))

    @asynccontextmanager
    async def client(self):
        async with TestClient(TestServer(create_app(self.policy, TOKEN), host="127.0.0.1")) as client:
            yield client

    def request(self, method, path, **options):
        async def exchange():
            async with self.client() as client:
                reply = await client.request(method, path, **options)
                return reply.status, await reply.read()

        return asyncio.run(exchange())

    def admit(self, subject, old=None, by="ann"):
        """The object as it would be stored."""
        path = VALIDATE if subject["kind"] == "ConfigMap" else MUTATE
        response = json.loads(self.request("POST", path, json=review(subject, old, by))[1])["response"]
        assert response["uid"] == "7"
        self.warnings = response.get("warnings", [])
        if not response["allowed"]:
            raise DeniedError(response["status"]["message"])
        return _patched(subject, json.loads(base64.b64decode(response.get("patch", "W10="))))


def _patched(subject, patch):
    result = copy.deepcopy(subject)
    for operation in patch:
        assert operation["op"] == "add"
        *parents, last = (part.replace("~1", "/") for part in operation["path"].split("/")[1:])
        target = result
        for part in parents:
            target = target[part]
        target[last] = operation["value"]
    return result
