import pytest
import yaml

from moorage.config import yaml_text
from moorage.config.yaml_text import LIMITS, Limits, YamlError, compose_all, compose_first, line_of


@pytest.fixture(autouse=True, params=["as installed", "without libyaml"])
def _parser(request, monkeypatch):
    if request.param == "without libyaml":
        monkeypatch.setattr(yaml_text, "_Parser", yaml.SafeLoader)


def values(source):
    return [yaml.SafeLoader("").construct_document(node) for node in compose_all(source)]


def refusal(source, limits=LIMITS):
    with pytest.raises(YamlError) as caught:
        list(compose_all(source, limits))
    return caught.value


def test_nodes_mean_what_pyyaml_makes_of_the_text():
    text = "a: &a {n: 1, s: '1', t: !!str 1, z: ~}\nb: {<<: *a, n: [yes, 1.5]}\n---\n---\n- |\n  text\n"
    assert values(text) == list(yaml.safe_load_all(text))


def test_an_anchor_may_be_defined_again():
    assert values("[&a 1, *a, &a 2, *a]") == [[1, 1, 2, 2]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_and_lines_survive_any_way_of_saving(encoding, newline):
    node = compose_first(f"# Note{newline}- one{newline}{newline}- två{newline}".encode(encoding))
    assert [(item.value, line_of(item)) for item in node.value] == [("one", 2), ("två", 4)]


def test_only_the_first_document_is_parsed_when_only_that_is_asked_for():
    assert compose_first("first\n---\n[unclosed").value == "first"
    assert compose_first("# Nothing.") is None


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("a: 1\nb: två".encode("latin-1"), 2, "Save the file as UTF-8"),
        ("a: 1\n\nb: \x07", 3, "U+0007"),
        ("a: \ud800", 1, "U+D800"),
        ("a:\n\tb: 1", 2, "not tabs"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2", 2, "no-break spaces"),
        ("```yaml\na: 1\n```", 1, "Markdown"),
        ("a: 1\nb: *", 2, "in quotes"),
        ("a: 1\nb: 'open\n\n", 4, "from line 2"),
        ("a: &a [*a]", 1, "no finished anchor"),
        ("&a x\n---\n*a", 3, "no finished anchor"),
    ],
)
def test_a_fault_is_told_with_its_line_and_cause(source, line, words):
    error = refusal(source)
    assert error.line == line
    assert words in str(error)


def test_a_text_above_the_size_limit_is_refused():
    assert "larger than 10 MiB" in refusal(b"#" * (LIMITS.size_max + 1)).cause


@pytest.mark.parametrize("opening", ["[", "{a: ", "- ", "? "])
def test_endless_nesting_is_refused(opening):
    assert "nest" in refusal(opening * 100_000).cause


def test_nesting_through_aliases_counts_too():
    text = "- &a [[x]]\n- &b [*a]\n- [*b]"
    assert compose_first(text, Limits(depth_max=5))
    assert refusal(text, Limits(depth_max=4)).line == 3


def test_aliases_that_multiply_nodes_or_text_are_refused():
    doubling = "".join(f"- &n{level + 1} [*n{level}, *n{level}]\n" for level in range(60))
    assert "2,000,000 keys and values" in refusal(f"- &n0 []\n{doubling}").cause
    assert "10 MiB of text" in refusal(f"- &n0 {'x' * 10_000}\n{doubling}").cause
