"""Outside the engine's package, an `Engine` is only driven. import-linter checks the imports, and this the rest."""

import ast
from pathlib import Path

import pytest

import moorage

SOURCE = Path(moorage.__file__).parent
DRIVING = {"handle", "decide", "next_decision_s"}
NAMES = {"engine", "_engine"}
MAKERS = {"Engine", "engine_of"}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def is_engine(node):
    return name_of(node.func) in MAKERS if isinstance(node, ast.Call) else name_of(node) in NAMES


def pairs(target, value):
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return zip(target.elts, value.elts, strict=False)
    return [(target, value)]


def uses(code):
    """The attributes that are used on an engine, and any other name for one, which would hide such a use."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Attribute(value, attribute) if is_engine(value):
                yield attribute
            case ast.arg(name, annotation) if name_of(annotation) == "Engine" and name not in NAMES:
                yield f"alias {name}"
            case ast.Assign([target], value):
                aliases = (name for name, each in pairs(target, value) if is_engine(each) and not is_engine(name))
                yield from (f"alias {name_of(alias)}" for alias in aliases)


def test_code_outside_only_drives_the_engine():
    outside = [path for path in SOURCE.rglob("*.py") if not path.is_relative_to(SOURCE / "engine")]
    found = {(str(path.relative_to(SOURCE)), use) for path in outside for use in uses(path.read_text())}

    assert {(path, use) for path, use in found if use not in DRIVING} == set()
    assert {use for _, use in found} == DRIVING


@pytest.mark.parametrize(
    ("code", "use"),
    [
        ("self._engine.pods.clear()", "pods"),
        ("Engine().tree", "tree"),
        ("world, brain = World(), Engine()", "alias brain"),
        ("def read(brain: Engine): ...", "alias brain"),
    ],
)
def test_a_reach_into_the_engine_is_noticed(code, use):
    assert list(uses(code)) == [use]
