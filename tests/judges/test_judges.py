"""The three judges. Users' own tests put stand-ins for the libraries in `sys.modules`, as here."""

import sys
from dataclasses import dataclass, is_dataclass
from difflib import SequenceMatcher
from types import SimpleNamespace as Object

import pytest
from anthropic.types import Message
from google.genai.types import GenerateContentResponse
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from agentic_chaos import DeepEvalJudge, HeuristicJudge, PydanticEvalsJudge

TEXTS = {"baseline": "clean", "observed": {"text": "worse"}}
STEPS = [
    ({}, None),
    ({"step_id": "1"}, "1"),
    ({"step_name": "llm"}, "llm"),
    ({"step_id": "1", "step_name": "llm"}, "llm"),
]
UNNAMED = "agentic-chaos fidelity check"


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    for name, module in {
        "deepeval.test_case": Object(LLMTestCase=lambda **given: given),
        "pydantic_evals.evaluators": Object(EvaluatorContext=lambda **given: given),
        "pydantic_evals.otel": Object(SpanTreeRecordingError=LookupError),
    }.items():
        monkeypatch.setitem(sys.modules, name, module)


def text_of(value):
    seen = []
    PydanticEvalsJudge(lambda observed, baseline, **_: seen.append(observed) or 1).score(
        baseline="", observed=value
    )
    return seen[0]


async def later(value):
    return value


def completion(**message):
    return ChatCompletion.construct(id="id-1", choices=[{"message": message}])


class Both(dict):
    text = "attribute"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, ""),
        ("plain", "plain"),
        (Object(content="first", text="second"), "first"),
        (Object(content=["a"], text="second"), "second"),
        ({"content": "", "text": "second"}, ""),
        ({"content": 1, "text": "second"}, "second"),
        (Both(content="key"), "attribute"),
        ({"message": "hi", "name": "n", "input": 1}, "{'message': 'hi', 'name': 'n', 'input': 1}"),
        (["a", "b"], "['a', 'b']"),
        (0, "0"),
        (completion(content="Paris"), "Paris"),
        (completion(content="Paris").model_dump(), "Paris"),
        (
            completion(
                tool_calls=[
                    {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
                ]
            ),
            "f({})",
        ),
        (
            Response.construct(
                id="r",
                text={"format": {"type": "text"}},
                output=[{"type": "message", "content": [{"type": "output_text", "text": "Paris"}]}],
            ),
            "Paris",
        ),
        (
            Message.construct(
                id="m",
                content=[
                    {"type": "text", "text": "Paris"},
                    {"type": "tool_use", "id": "t", "name": "f", "input": {"a": 1}},
                ],
            ),
            "Paris\nf({'a': 1})",
        ),
        (
            GenerateContentResponse(candidates=[{"content": {"parts": [{"text": "Paris"}]}}]),
            "Paris",
        ),
    ],
)
def test_the_text_of_a_value(value, text):
    assert text_of(value) == text


def test_a_value_that_holds_itself():
    value = {}
    value["message"] = value
    assert text_of(value) == str(value)


def test_the_judges_are_dataclasses():
    judges = HeuristicJudge(), DeepEvalJudge("m"), PydanticEvalsJudge("e")
    assert all(map(is_dataclass, judges))
    assert [vars(judge) for judge in judges] == [
        {"name": "heuristic"},
        {"metric": "m", "name": "deepeval"},
        {"evaluator": "e", "name": "pydantic_evals"},
    ]
    assert DeepEvalJudge("m", "n") == DeepEvalJudge(name="n", metric="m")


@pytest.mark.parametrize(
    ("baseline", "observed", "score"),
    [("abcd", "abxd", 0.75), ("", None, 1.0), ("a", None, 0.0), ("tide", "diet", 0.25)],
)
def test_the_heuristic(baseline, observed, score):
    assert HeuristicJudge().score(baseline=baseline, observed=observed) == score


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text("ab c", max_size=300), st.text("ab c", max_size=300))
def test_the_heuristic_is_difflibs_ratio(one, other):
    score = HeuristicJudge().score
    assert score(baseline=one, observed=other) == SequenceMatcher(None, one, other).ratio()
    assert score(baseline=one * 9, observed=one * 9) == 1.0


@pytest.mark.parametrize(("labels", "step"), STEPS)
def test_deepevals_test_case(labels, step):
    seen = []
    DeepEvalJudge(Object(measure=seen.append, score=1)).score(**TEXTS, **labels)
    context = [f"{name}={value}" for name, value in labels.items()] or None
    texts = {"actual_output": "worse", "expected_output": "clean"}
    assert seen == [{"input": step or UNNAMED, **texts, "context": context, "name": step}]


@pytest.mark.parametrize("wrap", [lambda value: value, later], ids=["sync", "async"])
@pytest.mark.parametrize(
    ("returned", "attribute", "score"),
    [
        (Object(score=0.1), 0.9, 0.1),
        (None, 0.9, 0.9),
        (0.0, 0.9, 0.0),
        (0.2, None, 0.2),
        (True, 0.9, 0.9),
        (True, None, 1.0),
    ],
)
def test_deepevals_score(returned, attribute, score, wrap):
    metric = Object(measure=lambda case: wrap(returned), score=attribute)
    assert DeepEvalJudge(metric).score(**TEXTS) == score


@pytest.mark.parametrize(("labels", "step"), STEPS)
def test_the_evaluators_context(labels, step):
    seen = []
    evaluator = Object(evaluate=lambda context: seen.append(context) or 1)
    PydanticEvalsJudge(evaluator).score(**TEXTS, **labels)
    no_spans = seen[0].pop("_span_tree")
    assert (type(no_spans), len(no_spans.args)) == (LookupError, 1)
    assert seen[0] == {
        "name": step,
        "inputs": step or UNNAMED,
        "metadata": labels or None,
        "expected_output": "clean",
        "output": "worse",
        "duration": 0.0,
        "attributes": {},
        "metrics": {},
    }


def test_how_an_evaluator_is_called(monkeypatch):
    class Evaluator:
        def evaluate(self, context):
            return 0.1

        def __call__(self, context):
            return 0.9

    def of_context(context, extra=None):
        return context["output"] == "worse"

    def of_texts(baseline, observed, step_id, step_name):
        return (baseline, observed, step_id, step_name) == ("clean", "worse", "1", None)

    assert PydanticEvalsJudge(Evaluator()).score(**TEXTS) == 0.1
    assert PydanticEvalsJudge(of_context).score(**TEXTS) == 1.0
    monkeypatch.setitem(sys.modules, "pydantic_evals.evaluators", None)
    assert PydanticEvalsJudge(of_texts).score(**TEXTS, step_id="1") == 1.0
    judge = PydanticEvalsJudge(object())
    with pytest.raises(TypeError, match="must be callable"):
        judge.score(**TEXTS)


@pytest.mark.parametrize("result", [0.5, Object(score=0.5), {"score": 0.5, "pass": True}])
def test_an_evaluators_result(result):
    assert PydanticEvalsJudge(lambda context: result).score(**TEXTS) == 0.5
    assert PydanticEvalsJudge(lambda context: later(result)).score(**TEXTS) == 0.5


@pytest.mark.parametrize("result", [2, float("nan"), None, "label", {}, {"a": 0.1, "b": 0.2}])
def test_a_result_that_is_no_score(result):
    metric = Object(measure=lambda case: result)
    for judge in PydanticEvalsJudge(lambda context: result), DeepEvalJudge(metric):
        with pytest.raises(ValueError, match=r"between 0\.0 and 1\.0"):
            judge.score(**TEXTS)


def test_the_classes_are_found_anew_and_get_only_what_they_take(monkeypatch):
    @dataclass
    class Narrow:
        expected_output: str

    def is_narrow(case):
        return case == Narrow("clean")

    judges = DeepEvalJudge(Object(measure=is_narrow)), PydanticEvalsJudge(is_narrow)
    assert [judge.score(**TEXTS) for judge in judges] == [0.0, 0.0]
    for name in ("deepeval.test_case", "pydantic_evals.evaluators"):
        monkeypatch.setitem(sys.modules, name, Object(LLMTestCase=Narrow, EvaluatorContext=Narrow))
    assert [judge.score(**TEXTS) for judge in judges] == [1.0, 1.0]
    assert not {"deepeval", "pydantic_evals"} & set(sys.modules)
