"""Making up a value that fits a JSON Schema, from what the conversation says where it can."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentic_chaos.protocols import json_data
from agentic_chaos.protocols.json_data import Json, as_int, as_list, as_object, as_text, objects

# A schema may refer to itself, so the value's size is bounded.
MAX_DEPTH = 12
MAX_VALUES = 2000
MAX_PROMPT_CHARACTERS = 20_000
PLACEHOLDER = "example"

_NUMBER = r"(?<![\w.@-])(-?\d{1,15}(?:,\d{3}){0,4}(?:\.\d{1,15})?)(?![\w@-]|\.\d)"
_QUOTED = r"(?<!\w)[\"'`]([^\"'`\n]{1,200})[\"'`]"
_CODE = r"(?<![\w.@-])((?=[\w.-]{0,64}[\d@])[A-Za-z][\w.@-]*\w)"
_NAME = r"(?<=[a-z,] )([A-Z][^\W\d]+(?: [A-Z][^\W\d]+)*)\b"
_FILLER = r"(?:\s+(?:id|number|name|named|is|of))*[\s:=#$€£]+"
_WORDS = re.compile(r"[A-Z]?[a-z]+")
_VAGUE = ("id", "name", "number", "a", "get")
_FOR_THE_PROMPT = ("query", "question", "prompt", "input", "task", "q")
_FOR_THE_ANSWER = ("answer", "response", "summary", "result", "output", "text", "message", "reply")
_FORMATS = {
    "date": "2026-01-01",
    "date-time": "2026-01-01T00:00:00Z",
    "email": "user@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


class Filler:
    """Fills one schema. `known` holds earlier results and arguments, the most telling first."""

    def __init__(
        self, schema: Json, *, tool: str, prompt: str, known: Sequence[Any], answer: str
    ) -> None:
        self._root = schema
        self._tool = tool
        self._prompt = prompt[:MAX_PROMPT_CHARACTERS]
        self._known = known
        self._answer = answer
        self._used: list[Any] = []
        self._values_left = MAX_VALUES

    def fill(self) -> Any:
        return self._value("", {"type": "object", **self._root}, 0)

    def _value(self, name: str, schema: Json, depth: int) -> Any:
        self._values_left -= 1
        if depth > MAX_DEPTH or self._values_left < 0:
            return None
        if "const" in schema:
            return schema["const"]
        if "$ref" in schema:
            return self._value(name, self._resolve(as_text(schema["$ref"])), depth + 1)
        options = objects(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"))
        if options and "properties" not in schema:
            # Null is the way out of a schema that contains itself.
            wants_null = depth > MAX_DEPTH // 2
            option = max(options, key=lambda each: (_type_of(each) == "null") == wants_null)
            hints = {key: schema[key] for key in ("default", "examples") if key in schema}
            return self._value(name, hints | option, depth + 1)
        kind = _type_of(schema)
        if kind == "object":
            properties = as_object(schema.get("properties"))
            required = map(as_text, as_list(schema.get("required")))
            return {n: self._value(n, as_object(properties.get(n)), depth + 1) for n in required}
        if kind == "array":
            count = min(as_int(schema.get("minItems")), 100) or int(depth <= MAX_DEPTH // 2)
            items = as_object(schema.get("items"))
            return [self._value(name, items, depth + 1) for _ in range(count)]
        if kind not in _TYPES:
            return None
        fitting = (v for v in self._candidates(name, kind, schema) if _fits(v, kind, schema))
        self._used.append(next(fitting, next(iter(as_list(schema.get("enum"))), None)))
        return self._used[-1]

    def _candidates(self, name: str, kind: str, schema: Json) -> Iterator[Any]:
        """From the best evidence to the weakest."""
        numeric = kind in ("integer", "number")
        read = _number if numeric else str
        options = as_list(schema.get("enum"))
        yield from (o for o in options if re.search(rf"(?i)\b{re.escape(str(o))}\b", self._prompt))
        shapes = (_NUMBER,) if numeric else (_QUOTED, _CODE, _NAME, _NUMBER)
        yield from self._unused(map(read, self._mentioned_after(name, shapes)))
        for key in (name, "id") if name.lower().endswith("id") else (name,):
            yield from (value for known in self._known for value in _values_named(key, known))
        yield schema.get("default")
        yield from as_list(schema.get("examples"))
        yield from options
        if name.lower() in _FOR_THE_PROMPT:
            yield self._prompt
        if name.lower() in _FOR_THE_ANSWER:
            yield self._answer
        if numeric:
            yield from self._unused(map(read, self._mentioned_after(self._tool, shapes)))
        yield _FORMATS.get(as_text(schema.get("format")))
        for shape in shapes[:3]:
            yield from self._unused(map(read, re.findall(shape, self._prompt)))
        yield from (PLACEHOLDER, 1, True, schema.get("minimum"), schema.get("maximum"))

    def _unused(self, values: Iterator[Any]) -> Iterator[Any]:
        return (value for value in values if value not in self._used)

    def _mentioned_after(self, name: str, shapes: Sequence[str]) -> Iterator[str]:
        """The prompt's values that follow a word of `name`, as A1 does in "account A1"."""
        for word in _WORDS.findall(name):
            if word.lower() not in _VAGUE:
                for shape in shapes:
                    yield from re.findall(rf"\b(?i:{word}){_FILLER}{shape}", self._prompt)

    def _resolve(self, reference: str) -> Json:
        found = self._root
        for step in reference.split("/")[1:]:
            found = as_object(found.get(step))
        return found


def _type_of(schema: Json) -> str:
    """Gemini spells types in capitals."""
    named = [as_text(kind).lower() for kind in as_list(schema.get("type")) or [schema.get("type")]]
    kind = min(named, key=lambda each: each == "null")
    return kind or ("object" if "properties" in schema else "string")


def _fits(value: Any, kind: str, schema: Json) -> bool:
    if options := as_list(schema.get("enum")):
        return value in options
    if type(value) not in _TYPES[kind]:
        return False
    low, high = (schema.get(n) for n in ("minimum", "maximum"))
    size = value
    if kind == "string":
        size, low, high = len(value), schema.get("minLength"), schema.get("maxLength")
    too_low = isinstance(low, int | float) and size < low
    return not (too_low or (isinstance(high, int | float) and size > high))


def _number(text: str) -> Any:
    return json_data.loads(text.replace(",", ""))


def _values_named(name: str, value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and name in value:
        yield value[name]
    for inner in value.values() if isinstance(value, dict) else as_list(value):
        yield from _values_named(name, inner)
