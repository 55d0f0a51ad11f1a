import json
from random import Random

import pytest

from agentic_chaos.protocols.fields import leaves
from agentic_chaos.protocols.retyping import quoted_values, with_one_value_quoted

EITHER = {"anyOf": [{"type": "integer"}, {"type": "string"}]}


@pytest.mark.parametrize(
    ("arguments", "schema", "quoted"),
    [
        ({"a": False, "b": 2, "c": True}, {}, {"a": "false", "b": 2, "c": True}),
        ({"b": 2.5, "c": True}, {}, {"b": "2.5", "c": True}),
        ({"rows": [{"c": True}]}, {}, {"rows": [{"c": "true"}]}),
        ({"a": 1, "b": 2}, {"properties": {"b": EITHER}}, {"a": "1", "b": 2}),
        ({"a": "false", "b": None}, {}, None),
    ],
)
def test_the_value_that_does_the_most_harm_is_quoted(arguments, schema, quoted):
    assert with_one_value_quoted(arguments, schema) == quoted


def value(rng, depth):
    if depth and rng.random() < 0.5:
        items = [value(rng, depth - 1) for _ in range(rng.randrange(4))]
        return rng.choice([items, dict(zip("abc", items, strict=False))])
    return rng.choice([True, False, None, 0, 17, -2.5, "17", "false", "text"])


def test_one_value_changes_its_type_and_none_its_spelling():
    rng = Random(0)
    for _ in range(300):
        arguments = {"n": 1, "more": value(rng, 3)}
        before = json.dumps(arguments)

        quoted = with_one_value_quoted(arguments, {})

        assert json.dumps(arguments) == before
        assert len(list(quoted_values(arguments, quoted))) == 1
        assert list(leaves(quoted)) == list(leaves(arguments))
