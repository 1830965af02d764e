"""The APIs that some supported version of Kubernetes lacks."""

import functools
import re
import subprocess
from typing import NamedTuple

from moorage.sandbox.binaries import find_binary


class Api(NamedTuple):
    """Mark a test that cannot do without one with `pytest.mark.needs(api)`."""

    title: str
    since: int  # The minor version.

    @property
    def is_served(self):
        return _minor_version() >= self.since


POLICIES = Api("ValidatingAdmissionPolicy", 30)
DEVICES = Api("resource.k8s.io/v1", 34)


@functools.cache
def _minor_version():
    return int(
        re.search(r"v1\.(\d+)", subprocess.check_output([find_binary("kube-apiserver"), "--version"], text=True))[1]
    )
