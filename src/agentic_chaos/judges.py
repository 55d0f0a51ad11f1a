"""Fidelity judges, which score a damaged result against the clean one: 1 unharmed, 0 ruined."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher
from importlib import import_module
from typing import Any, Protocol, SupportsFloat

from agentic_chaos.chaos import fidelity
from agentic_chaos.chaos.faults.reply_text import text_of
from agentic_chaos.chaos.fidelity import checked_score, finished
from agentic_chaos.chaos.fidelity import score_outcome as score_outcome
from agentic_chaos.support.signatures import accepted, signature

_UNNAMED_INPUT = "agentic-chaos fidelity check"


class JudgeProtocol(Protocol):
    name: str

    def score(
        self,
        *,
        baseline: Any,
        observed: Any,
        step_id: str | None = None,
        step_name: str | None = None,
    ) -> float: ...


@dataclass
class FidelitySession:
    judge: JudgeProtocol


@contextmanager
def fidelity_session(judge: JudgeProtocol) -> Iterator[FidelitySession]:
    """Have `judge` score each result that a fault damages during this block."""
    session = FidelitySession(judge)
    with fidelity.activated(session):
        yield session


def get_active_fidelity_session() -> FidelitySession | None:
    session: FidelitySession | None = fidelity.active()
    return session


@dataclass
class _Case:
    """One comparison, as text."""

    baseline: str
    observed: str
    step_id: str | None
    step_name: str | None

    @property
    def step(self) -> str | None:
        return self.step_name or self.step_id

    @property
    def labels(self) -> dict[str, str]:
        both = {"step_id": self.step_id, "step_name": self.step_name}
        return {name: value for name, value in both.items() if value is not None}


class _TextJudge:
    def score(
        self,
        *,
        baseline: Any,
        observed: Any,
        step_id: str | None = None,
        step_name: str | None = None,
    ) -> float:
        case = _Case(text_of(baseline), text_of(observed), step_id, step_name)
        return checked_score(self._measure(case))

    def _measure(self, case: _Case) -> Any:
        raise NotImplementedError


@dataclass
class HeuristicJudge(_TextJudge):
    """The share of characters that the two texts have in common. It needs no model."""

    name: str = "heuristic"

    def _measure(self, case: _Case) -> float:
        return SequenceMatcher(None, case.baseline, case.observed).ratio()


@dataclass
class DeepEvalJudge(_TextJudge):
    """A DeepEval metric, given the clean text as its expected output."""

    metric: Any
    name: str = "deepeval"

    def _measure(self, case: _Case) -> Any:
        test_case = _build(
            import_module("deepeval.test_case").LLMTestCase,
            input=case.step or _UNNAMED_INPUT,
            actual_output=case.observed,
            expected_output=case.baseline,
            context=[f"{name}={value}" for name, value in case.labels.items()] or None,
            name=case.step,
        )
        result = finished(self.metric.measure(test_case))
        # The metric's attribute may be left from an earlier case, so a returned number comes first.
        number = result if _is_number(result) else None
        scores = getattr(result, "score", None), number, getattr(self.metric, "score", None)
        return next((score for score in scores if score is not None), result)


@dataclass
class PydanticEvalsJudge(_TextJudge):
    """A Pydantic Evals evaluator, a function of its context, or a function of the two texts."""

    evaluator: Any
    name: str = "pydantic_evals"

    def _measure(self, case: _Case) -> Any:
        evaluator = self.evaluator
        if hasattr(evaluator, "evaluate"):
            result = evaluator.evaluate(_context(case))
        elif not callable(evaluator):
            raise TypeError(f"The evaluator {evaluator!r} must be callable, or have evaluate().")
        elif _takes_one_argument(evaluator):
            result = evaluator(_context(case))
        else:
            result = evaluator(**vars(case))
        return _evaluation_score(finished(result))


def _context(case: _Case) -> Any:
    no_spans = import_module("pydantic_evals.otel").SpanTreeRecordingError
    return _build(
        import_module("pydantic_evals.evaluators").EvaluatorContext,
        name=case.step,
        inputs=case.step or _UNNAMED_INPUT,
        metadata=case.labels or None,
        expected_output=case.baseline,
        output=case.observed,
        duration=0.0,
        attributes={},
        metrics={},
        _span_tree=no_spans("A fidelity check records no spans."),
    )


def _evaluation_score(result: Any) -> Any:
    """An evaluator gives a scalar, an `EvaluationReason`, or a mapping of names to those."""
    if hasattr(result, "score") or not isinstance(result, Mapping):
        return getattr(result, "score", getattr(result, "value", result))
    values = [_evaluation_score(each) for each in result.values()]
    scores = list(filter(_is_number, values)) or [v for v in values if isinstance(v, bool)]
    if len(scores) != 1:
        raise ValueError(f"The evaluator must give one score between 0.0 and 1.0, not {result!r}.")
    return scores[0]


def _is_number(value: object) -> bool:
    return isinstance(value, SupportsFloat) and not isinstance(value, bool)


def _takes_one_argument(function: Any) -> bool:
    parameters = signature(function).parameters.values()
    positional = (p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    return sum(p.default is p.empty for p in positional) == 1


def _build(kind: type, **offered: Any) -> Any:
    """Releases of these libraries differ in the keywords that they take."""
    return kind(**{name: offered[name] for name in accepted(kind, offered)})
