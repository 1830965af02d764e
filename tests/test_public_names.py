"""What docs/python.md promises."""

import re
import runpy
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import pytest

from moorage.config.queues.reader import read_queues
from moorage.model.errors import UserError
from moorage.simulator.inputs import scenario_from_files
from moorage.simulator.replay.run import replay

CHECKOUT = Path(__file__).parents[1]
PAGE = (CHECKOUT / "docs/python.md").read_text(encoding="utf-8")
PUBLIC = {
    (module, name)
    for names, module in re.findall(r"^\| (`.+?`) \| `(moorage[\w.]*)` \|", PAGE, re.MULTILINE)
    for name in re.findall(r"\w+", names)
}


def block(language):
    return PAGE.split(f"```{language}\n")[1].split("```")[0]


@pytest.mark.parametrize(("module", "name"), sorted(PUBLIC))
def test_a_listed_name_can_be_imported(module, name):
    assert callable(getattr(import_module(module), name))


def test_the_example_imports_only_listed_names():
    imports = re.findall(r"^from (moorage\S*) import (.+)", block("python"), re.MULTILINE)
    assert set() < {(module, name) for module, names in imports for name in names.split(", ")} <= PUBLIC


def test_the_example_prints_what_the_page_shows(tmp_path, capsys):
    script = tmp_path / "example.py"
    script.write_text(block("python"), encoding="utf-8")
    with chdir(CHECKOUT):
        runpy.run_path(str(script))
    assert capsys.readouterr().out == block("text")


def test_a_refused_queue_file_has_findings_with_the_listed_fields():
    reading = read_queues("partitions: [{queues: [{name: root, maxaplications: 1}]}]")
    assert reading.config is None
    [error] = (finding for finding in reading.findings if finding.level == "error")
    assert (error.line, error.queue) == (1, "root")
    assert "maxaplications" in error.problem
    assert "maxapplications" in error.remedy


def test_bad_input_raises_the_listed_error(tmp_path):
    with pytest.raises(UserError):
        scenario_from_files([tmp_path / "missing.yaml"])
    scenario = scenario_from_files([CHECKOUT / "examples/simulate/cluster.yaml"])
    with pytest.raises(UserError):
        replay(scenario, queues="partitions: 3")
