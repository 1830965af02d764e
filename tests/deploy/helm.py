"""The real Helm, on the project's chart."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from moorage.model.errors import UserError
from moorage.sandbox.binaries import Suite, find_binary

CHECKOUT = Path(__file__).parents[2]
CHART = CHECKOUT / "deploy/helm"
HELM = Suite("Helm", "4.2", ("kubernetes-helm=4.2",))
IMAGE = {"moorageImage": {"repository": "registry.example.com/moorage"}}


class HelmError(Exception):
    pass


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Give its output. Skips the test if Helm cannot be had, except in CI."""
    try:
        program = find_binary("helm", HELM)
    except UserError as error:
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must run the tests that need Helm, but {error}", pytrace=False)
        pytest.skip(str(error))
    command = [program, *arguments, "--namespace=yunikorn", f"--kubeconfig={kubeconfig}"]
    if values is not None:
        command.append("--values=-")
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)
    if done.returncode:
        raise HelmError(done.stderr + done.stdout)
    return done.stdout


def render(values=None, release="yunikorn"):
    """Each object, by kind and name."""
    text = helm("template", release, CHART, values=IMAGE | (values or {}))
    found = [each for each in yaml.safe_load_all(text) if each]
    named = {(each["kind"], each["metadata"]["name"]): each for each in found}
    assert len(named) == len(found)
    return named
