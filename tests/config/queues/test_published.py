"""The examples, the JSON Schema and the reference page agree with the reader."""

import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator
from msgspec import inspect

from moorage.config.queues import properties, schema
from moorage.config.queues.decoding import shapes_of
from moorage.config.queues.document import Document, Section
from moorage.config.queues.reader import read_queues
from tests.config.queues.documents import EXAMPLES, PROJECT, document

SCHEMA = json.loads((PROJECT / "docs" / "queues.schema.json").read_text())
DEFINITIONS = SCHEMA["definitions"] | {Document.__name__: SCHEMA}
PAGE = (PROJECT / "docs" / "queue-file.md").read_text()
JSON_TYPES = {
    inspect.StrType: "string",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.ListType: "array",
    inspect.DictType: "object",
}


def editor_accepts(text):
    return Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text))


def target(described):
    reference = described.get("allOf", [described])[0].get("$ref")
    return DEFINITIONS[reference.rpartition("/")[2]] if reference else described


def assert_describes(described, shape):
    if isinstance(shape, inspect.StructType):
        assert target(described) is DEFINITIONS[shape.cls.__name__]
    else:
        assert JSON_TYPES[type(shape)] in target(described)["type"]
    if isinstance(shape, inspect.ListType):
        assert_describes(described["items"], shape.item_type)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_has_no_findings_and_satisfies_the_schema(example):
    assert read_queues(example.read_bytes()).findings == ()
    assert editor_accepts(example.read_text())
    assert example.name in PAGE


@pytest.mark.parametrize("kind", Section.__subclasses__())
def test_the_schema_and_the_page_have_every_key_that_is_read(kind):
    definition = DEFINITIONS[kind.__name__]
    assert list(definition["properties"]) == list(shapes_of(kind))
    assert definition["additionalProperties"] is False
    for key, shape in shapes_of(kind).items():
        assert_describes(definition["properties"][key], shape)
        assert re.search(rf"[`.]{key}[`.]", PAGE), key


def test_the_schema_has_the_readers_names_and_choices():
    Draft7Validator.check_schema(SCHEMA)
    keys = {name: definition.get("properties") for name, definition in DEFINITIONS.items()}
    assert keys["Queue"]["name"]["pattern"] == f"^{schema.QUEUE_NAME.pattern}$"
    assert schema.USER_NAME.pattern in keys["Limit"]["users"]["items"]["pattern"]
    assert schema.GROUP_NAME.pattern in keys["Limit"]["groups"]["items"]["pattern"]
    assert keys["Rule"]["name"]["enum"] == list(schema.RuleName)
    assert keys["NodeSortPolicy"]["type"]["enum"] == list(schema.NodeSort)
    assert keys["UserGroupResolver"]["type"]["enum"] == list(schema.ResolverType)
    assert list(keys["properties"]) == list(properties.KEYS)


@pytest.mark.parametrize("key", properties.KEYS)
def test_each_property_is_on_the_page_and_takes_the_values_that_the_schema_offers(key):
    assert f"`{key}`" in PAGE
    for value in DEFINITIONS["properties"]["properties"][key].get("enum", ()):
        assert read_queues(document(f"name: a, properties: {{{key}: {value}}}")).findings == ()


@pytest.mark.parametrize("resource", ["vcore", "pods", "cpu", "example.org/fpga"])
@pytest.mark.parametrize("amount", ["3", "'3'", "3 Ki", "3k", "3K", "3m", "-3", "3.5", "3.5Gi", "many"])
def test_the_schema_accepts_the_amounts_that_give_no_finding(resource, amount):
    text = document(f"name: a, resources: {{max: {{{resource}: {amount}}}}}")
    assert editor_accepts(text) == (not read_queues(text).findings)
