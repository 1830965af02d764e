"""Running `moorage` in this process, through the same door as a shell."""

import io
import json
import sys
from typing import NamedTuple

import pytest
import yaml

from moorage.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def pods(self):
        return {each["name"]: each for each in json.loads(self.out)}


class Shell:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self._monkeypatch, self._capsys = folder, monkeypatch, capsys
        monkeypatch.chdir(folder)
        # No test may reach a scheduler or a cluster that it did not start.
        monkeypatch.setattr("moorage.cli.remote.LOCAL_SERVER", "http://")
        monkeypatch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
        monkeypatch.setenv("TTY_COMPATIBLE", "0")
        for name in ("NAMESPACE", "FORCE_COLOR"):
            monkeypatch.delenv(name, raising=False)

    def save(self, name, *manifests):
        (self.folder / name).write_text(yaml.safe_dump_all(manifests))
        return name

    def explain(self, *arguments, stdin=b""):
        return self.run("explain", *arguments, stdin=stdin)

    def run(self, *arguments, stdin=b""):
        self._monkeypatch.setattr(sys, "argv", ["moorage", *arguments])
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code, *self._capsys.readouterr())

    def judge(self, *manifests):
        result = self.explain("-f", self.save("all.yaml", *manifests), "-o", "json")
        assert result.status in (0, 1), result.err
        return result.pods

    def fits(self, *manifests):
        """The nodes for the one pod that waits."""
        (pod,) = self.judge(*manifests).values()
        return pod["feasibleNodes"]
