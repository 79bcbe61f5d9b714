"""A model with random weights tries all that a schema allows, and `jsonschema` judges it."""

import json

import jsonschema
import pytest

import tallow
from test.tasks.support import said

SHORT = {"type": "string", "maxLength": 4}
TAGGED = [
    {"type": "object", "properties": {"kind": {"const": k}, k: SHORT}, "required": ["kind"]}
    for k in "ab"
]
SCHEMAS = [
    {"type": "string", "minLength": 2, "maxLength": 5},
    {"type": ["boolean", "null", "number"]},
    {"type": "integer", "minimum": -12, "exclusiveMaximum": 107},
    {"type": "integer", "exclusiveMinimum": 98.5, "maximum": 1003},
    {"type": "number", "exclusiveMinimum": 0, "maximum": 0.35},
    {"type": "number", "minimum": -2.5, "exclusiveMaximum": -0.1},
    {"enum": ["r\u00e9d", 'a"b', 1, None, {"x": [1]}], "description": "annotations do nothing"},
    {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 3},
    {"type": "array", "prefixItems": [SHORT, {"type": "null"}], "items": False},
    {
        "type": "object",
        "properties": {
            "a": SHORT,
            'b"\n': {"type": "integer"},
            "no": False,
            "d": {"anyOf": [SHORT, {"type": "null"}]},
        },
        "required": ['b"\n', "other"],
        "additionalProperties": {"type": "boolean"},
    },
    {"oneOf": [*TAGGED, {"type": "null"}]},
    {
        "allOf": [{"$ref": "#/$defs/a"}, {"properties": {"z": {"const": 1}}, "required": ["z"]}],
        "$defs": {"a": TAGGED[0]},
    },
    {
        "$defs": {
            "tree": {
                "type": "object",
                "properties": {
                    "kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}, "maxItems": 2}
                },
            }
        },
        "$ref": "#/$defs/tree",
    },
    {"type": "object", "additionalProperties": {"type": "null"}},
    {},
]


@pytest.mark.parametrize("schema", SCHEMAS, ids=range(len(SCHEMAS)))
def test_a_whole_reply_fits(schema, chat):
    whole = set()
    for seed in range(100):
        chat.reset()
        text = said(chat, "Hi", 200, temperature=3, seed=seed, json_schema=schema)
        if chat.info.ending == "complete":
            jsonschema.validate(json.loads(text), schema)
            whole.add(json.dumps(json.loads(text), ensure_ascii=False).encode())
    assert len(whole) >= (1 if schema.get("additionalProperties") else 4)


def test_each_integer_of_a_range_can_be_written(chat):
    found = set()
    for seed in range(1500):
        chat.reset()
        found.add(
            int(
                said(
                    chat,
                    "Hi",
                    temperature=100,
                    seed=seed,
                    json_schema={"type": "integer", "minimum": -3, "maximum": 21},
                )
            )
        )
    assert found == set(range(-3, 22))


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"properties": {"a": {"pattern": "x+"}}}, "keyword 'pattern'"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "two parts of a oneOf"),
        ({"$ref": "https://example.com/schema"}, "another document"),
        ({"$ref": "#/$defs/missing"}, "malformed"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "no value fits"),
        ({"type": "strnig"}, "no value fits"),
        ("{'type': 'string'}", "malformed"),
        ({"type": str}, "not JSON"),
    ],
)
def test_what_cannot_be_held_to_is_refused(schema, message, chat):
    with pytest.raises(tallow.Error, match=message):
        chat.reply("Hi", json_schema=schema)
