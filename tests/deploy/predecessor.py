"""A stand-in for YuniKorn's chart, with only those traits that make it hard to replace."""

import json

from tests.manifests import manifest

_LABELS = {"app": "yunikorn", "component": "yunikorn-scheduler", "release": "yunikorn"}
_POD = {
    "serviceAccountName": "yunikorn-admin",
    "containers": [{"name": f"yunikorn-scheduler-{part}", "image": part} for part in ("k8s", "web")],
}
_OBJECTS = [
    *(
        manifest("v1", "ServiceAccount", name, annotations={"helm.sh/hook": "pre-install"})
        for name in ("yunikorn-admin", "yunikorn-admission-controller")
    ),
    manifest("v1", "ConfigMap", "yunikorn-defaults", annotations={"helm.sh/resource-policy": "keep"}),
    manifest("v1", "Secret", "admission-controller-secrets"),
    manifest(
        "apps/v1",
        "Deployment",
        "yunikorn-scheduler",
        spec={"selector": {"matchLabels": _LABELS}, "template": {"metadata": {"labels": _LABELS}, "spec": _POD}},
    ),
]


def write_chart(folder):
    (folder / "Chart.yaml").write_text("{apiVersion: v1, name: yunikorn, version: 1.9.0}")
    (folder / "templates").mkdir()
    for number, each in enumerate(_OBJECTS):
        (folder / f"templates/{number}.yaml").write_text(json.dumps(each, indent=1))
    return folder
