import base64
import gzip
import json
from textwrap import indent

import pytest
from typer.testing import CliRunner

from moorage.admission.config_check import check_change
from moorage.cli import app
from moorage.config.yaml_text import LIMITS
from moorage.model.errors import UserError
from tests.config.config_maps import configs
from tests.config.queues.documents import EXAMPLES, document

TWINS = document("name: lab", "name: lab")  # On lines 7 and 8.
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: yunikorn-configs}\n"


def validate(content, *options):
    return CliRunner().invoke(app, ["validate", "-", *options], input=content, catch_exceptions=False)


def findings(content):
    return json.loads(validate(content, "--output=json").stdout)["findings"]


def block(text, key="queues.yaml"):
    return f"{HEAD}data:\n  {key}: |\n{indent(text, '    ')}"


def binary(content):
    return f"{HEAD}binaryData:\n  queues.yaml.gz: {base64.b64encode(content).decode()}\n"


def test_a_good_file_is_accepted():
    result = CliRunner().invoke(app, ["validate", "--yunikorn", str(EXAMPLES[0])])
    assert (result.exit_code, result.stdout) == (0, f"{EXAMPLES[0]}: accepted (no findings)\n")


def test_an_empty_file_is_accepted_with_a_word_on_what_that_means():
    result = validate("")
    assert result.exit_code == 0
    assert "the built-in queues apply" in result.stdout


def test_findings_are_lines_that_an_editor_can_jump_to():
    result = validate(document("name: a, resources: {max: {cpu: 1}}", "name: b, paren: true"))
    assert result.exit_code == 1
    warning, error, summary = result.stdout.splitlines()
    assert warning.startswith("<stdin>:7: warning: root.a: 'cpu' has no effect")
    assert error == "<stdin>:8: error: root.b: 'paren' is not a key here. Did you mean parent?"
    assert summary == "<stdin>: refused (1 error, 1 warning)"


@pytest.mark.parametrize(("keys", "statuses"), [("parent: 'true'", [0, 1]), ("submitacl: ada", [0, 0])])
def test_yunikorn_refuses_what_is_not_portable_but_not_a_warning(keys, statuses):
    text = document(f"name: a, {keys}")
    assert [validate(text, *options).exit_code for options in ((), ("--yunikorn",))] == statuses


def test_json_has_each_part_of_a_finding():
    finding = {"level": "error", "line": 7, "queue": "root.a", "problem": "parent cannot be '2'."}
    assert json.loads(validate(document("name: a, parent: 2"), "-o", "json").stdout) == {
        "allowed": False,
        "findings": [finding | {"remedy": "Write true or false."}],
        "omitted": 0,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_in_a_config_map_are_those_of_the_file(encoding):
    [finding] = findings(f"kind: Namespace\n---\n{block(TWINS)}".replace("\n", "\r\n").encode(encoding))
    assert finding["line"] == 15
    assert "on line 14" in finding["problem"]


@pytest.mark.parametrize(
    ("manifest", "line"),
    [
        (binary(gzip.compress(TWINS.encode())), 5),
        (json.dumps({"kind": "List", "items": [{"kind": "ConfigMap", "data": {"queues.yaml": TWINS}}]}, indent=1), 7),
    ],
    ids=["compressed", "quoted"],
)
def test_a_value_without_lines_in_the_file_is_counted_from_its_own_start(manifest, line):
    assert [(each["line"], each["lineInValue"]) for each in findings(manifest)] == [(line, 8)]
    assert f"<stdin>:{line}: error: line 8 of this value: root.lab" in validate(manifest).stdout


def test_a_compressed_file_is_unpacked():
    assert [each["line"] for each in findings(gzip.compress(TWINS.encode()))] == [8]


def test_the_policy_group_chooses_the_key():
    assert validate(block(TWINS, "night.yaml") + "  queues.yaml: ''\n  service.policyGroup: night\n").exit_code == 1


def test_a_document_that_only_mentions_a_config_map_is_not_taken_for_one():
    assert validate(f"# kind: ConfigMap\n{document()}").exit_code == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param("partitions: [", "not valid YAML", id="broken"),
        pytest.param(f"{HEAD}data: [", "not valid YAML", id="broken manifest"),
        pytest.param(b"#" * (LIMITS.size_max + 1), "larger than 10 MiB", id="large"),
        pytest.param(block(TWINS).replace("|", ""), "Put | after", id="a map for a value"),
        pytest.param(f"{HEAD}binaryData: {{queues.yaml.gz: '?'}}", "not base64", id="not base64"),
        pytest.param(binary(b"plain"), "cannot be unpacked", id="not gzip"),
        pytest.param(gzip.compress(TWINS.encode())[:30], "cannot be unpacked", id="cut short"),
        pytest.param(binary(gzip.compress(b"#" * 2**20) * 100), "MiB when unpacked", id="gzip bomb"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, words):
    result = validate(content)
    assert result.exit_code == 1
    assert words in result.stdout


def test_a_missing_file_or_key_is_bad_usage(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        CliRunner().invoke(app, ["validate", str(tmp_path / "absent")], catch_exceptions=False)
    with pytest.raises(UserError, match=r"has queues\.yaml .* \(found 'queue\.yml'\)"):
        validate(block(TWINS, "queue.yml"))


def test_strict_refuses_a_warning():
    text = document("name: a, properties: {moorage.colour: red, team: blue}")
    [finding] = findings(text)
    assert (finding["level"], finding["line"]) == ("warning", 7)
    assert "no property 'moorage.colour'" in finding["problem"]
    assert [validate(text, *options).exit_code for options in ((), ("--strict",))] == [0, 1]
    assert validate(EXAMPLES[0].read_text(), "--strict").exit_code == 0


@pytest.mark.parametrize(
    "data",
    [
        {"service.volumeBindTimeout": "10"},
        {"admissionController.filtering.bypassNamespaces": "^a,(b"},
        {"queues.yaml": document(), "kubernetes.qps": "0"},
        {"queues.yaml": document(), "service.policyGroup": "night"},
        {"queues.yaml": TWINS},
        {"log.level": "INFO", "log.levl": "INFO", "queue.yml": ""},
        {"log.level": "INFO"},
    ],
)
def test_a_config_map_gets_the_webhooks_verdict_in_the_same_words(data):
    webhook = check_change({}, {"yunikorn-configs": configs(data)})
    manifest = f"{HEAD}data: {json.dumps(data)}"
    assert validate(manifest).exit_code == bool(webhook.denial)
    said = [*webhook.denial.splitlines(), *webhook.warnings]
    assert [each["remedy"] in text for each, text in zip(findings(manifest), said, strict=True)] == [True] * len(said)


def test_only_the_schedulers_config_maps_and_the_values_that_count_are_judged():
    def named(name, text):
        return f"kind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{log.level: {text}}}\n---\n"

    assert (
        findings(named("other", "loud") + named("yunikorn-defaults", "loud") + named("yunikorn-configs", "INFO")) == []
    )
    assert [each["line"] for each in findings(named("yunikorn-configs", "loud") * 2)] == [3, 7]
    assert [each["line"] for each in findings(named("before-kustomize", "loud"))] == [3]


@pytest.mark.parametrize(
    "heads",
    [
        ["queues.yaml: |"],
        ["data:", "queues.yaml: |"],
        ["yunikornDefaults:", "queues.yaml: |"],
        ["yunikornDefaults:", "queues.yaml:"],
        ["scheduler:", "yunikornDefaults:", "queues.yaml: |"],
        ["configuration: |"],
    ],
    ids=" ".join,
)
def test_a_document_is_found_under_a_bare_key_and_in_helm_values(heads):
    text = TWINS
    for head in reversed(heads):
        text = f"{head}\n{indent(text, '  ')}"
    [finding] = findings(text)
    assert finding["line"] == 8 + len(heads)
    assert f"on line {7 + len(heads)}" in finding["problem"]


def test_a_number_needs_quotes_in_a_config_map_but_not_in_helm_values():
    assert "Put the value in quotes" in validate(f"{HEAD}data: {{kubernetes.qps: 50}}").stdout
    assert findings("yunikornDefaults: {kubernetes.qps: 50, event.trackingEnabled: no}") == []
    [finding] = findings("image: {tag: x}\nadmissionController:\n  bypassNamespaces: (\n")
    assert (finding["line"], finding["level"]) == (3, "error")
