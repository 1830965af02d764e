"""Finding the cluster and the namespace that the user means."""

import os
import re
from pathlib import Path

from moorage.kube.kubeconfig import Kubeconfig
from moorage.kube.service_account import ServiceAccount
from moorage.model.errors import UserError

_NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def find_credentials(kubeconfig: Path | None) -> Kubeconfig | ServiceAccount:
    """Look where kubectl looks, in the same order."""
    if kubeconfig is not None:
        return Kubeconfig([kubeconfig.expanduser()])
    if listed := [Path(name).expanduser() for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]:
        # Files that are missing from the list are skipped, unless that leaves none to complain about.
        return Kubeconfig([path for path in listed if _exists(path)] or listed)
    if _exists(default := Path(os.path.expanduser("~/.kube/config"))):  # noqa: PTH111 - `Path` raises without a home.
        return Kubeconfig([default])
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        return ServiceAccount()
    raise UserError(
        "found no cluster: there is no ~/.kube/config, and this is not a pod; "
        "pass --kubeconfig, set $KUBECONFIG, or start a local cluster with `moorage sandbox`"
    )


def find_namespace(asked: str | None) -> str:
    namespace = asked or os.environ.get("NAMESPACE") or ServiceAccount().namespace() or "yunikorn"
    if not _NAMESPACE_NAME.fullmatch(namespace):
        raise UserError(
            f"{namespace!r} cannot be a namespace; give --namespace or $NAMESPACE lower-case letters, digits and dashes"
        )
    return namespace


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # `Path.exists` raises in a folder that we may not enter.
