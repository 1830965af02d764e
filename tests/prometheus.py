"""Prometheus' own programs, and reading an exposition as a client would."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.model.errors import UserError
from moorage.sandbox.binaries import Suite, find_binary
from moorage.sandbox.process import last_words

MONITORING = Path(__file__).parents[1] / "deploy/monitoring"
PROMETHEUS = Suite("Prometheus", "2.34", ("prometheus=2.34",))


class Scrape:
    """`scrape("name", label="value")` is the sum of the series that match, or None if none does."""

    def __init__(self, text):
        self.text = text
        # The parser would add `_total` to the name of a counter that lacks it.
        families = text_string_to_metric_families(text.replace(" counter\n", " untyped\n"))
        self.samples = [sample for family in families for sample in family.samples]
        series = [(sample.name, *sorted(sample.labels.items())) for sample in self.samples]
        types = [line.split()[2] for line in text.splitlines() if line.startswith("# TYPE")]
        assert len(set(series)) == len(series)
        assert len(set(types)) == len(types)

    def __call__(self, name, **labels):
        values = [sample.value for sample in self._matching(name, labels)]
        return sum(values) if values else None

    def by(self, label, name, **labels):
        """The series that are not zero."""
        return {sample.labels[label]: sample.value for sample in self._matching(name, labels) if sample.value}

    def _matching(self, name, labels):
        return [each for each in self.samples if each.name == name and labels.items() <= each.labels.items()]


def program(name):
    """Skips the test if it cannot be had, except in CI."""
    try:
        return _promtool() if name == "promtool" else find_binary(name, PROMETHEUS)
    except UserError as error:
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must run the tests that need {name}, but {error}", pytrace=False)
        pytest.skip(str(error))


def promtool(*arguments, stdin=""):
    return _run(program("promtool"), *arguments, input=stdin, cwd=MONITORING)


@functools.cache
def _promtool():
    """conda-forge's package has only the server. Debian's is unpacked, since installing it would start a service."""
    kept = PROMETHEUS.prefix.with_name("promtool")
    if found := shutil.which("promtool") or shutil.which(kept):
        return found
    if not shutil.which("apt-get"):
        raise UserError("promtool was not found: put it on PATH")
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        result = _run("sh", "-c", "apt-get download prometheus && dpkg-deb --extract *.deb .", cwd=folder)
        if result.returncode:
            raise UserError(f"promtool was not fetched ({last_words(result.stdout)}): run apt-get update")
        Path(folder, "usr/bin/promtool").rename(kept)
    return kept


def _run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options)
