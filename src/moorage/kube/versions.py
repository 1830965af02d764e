"""The versions of Kubernetes that Moorage is written for."""

import re

import structlog

from moorage.kube.client import ApiClient
from moorage.kube.decoding import unwrap
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.model.meta import Wire

OLDEST, NEWEST = (1, 29), (1, 37)
SUPPORTED = "{}.{} to {}.{}".format(*OLDEST, *NEWEST)
_DEADLINE_S = 15

log = structlog.get_logger("shim.client")


class _Version(Wire, frozen=True):
    git_version: str = ""


async def warn_if_unsupported(client: ApiClient) -> None:
    """It is no reason to stop: a managed cluster is upgraded unasked, and its pods still need a scheduler."""
    try:
        version = unwrap(await client.send(Call("GET", "/version"), _DEADLINE_S), _Version).git_version
    except ApiError as error:
        log.warning("cannot read the version of Kubernetes", supported=SUPPORTED, cause=str(error))
        return
    if risk := risk_of(version):
        log.warning("this version of Kubernetes is not supported", version=version, supported=SUPPORTED, risk=risk)


def risk_of(version: str) -> str:
    """Empty for a supported version. Providers add suffixes, as in `v1.31.4-eks-2d5f260`."""
    if not (numbers := re.match(r"v?(\d{1,9})\.(\d{1,9})", version)):
        return "the version cannot be read"
    if (release := (int(numbers[1]), int(numbers[2]))) < OLDEST:
        return "Moorage has not been tested on it; upgrade Kubernetes"
    return "Moorage cannot see scheduling fields that are newer than itself; upgrade Moorage" * (release > NEWEST)
