"""Score a damaged answer with DeepEval and Pydantic Evals, by checks that need no model.

pip install deepeval pydantic-evals
DEEPEVAL_TELEMETRY_OPT_OUT=1 python examples/chaos_evals_demo.py
"""

from deepeval.metrics import ExactMatchMetric
from pydantic_evals.evaluators import Contains

from agentic_chaos import (
    DeepEvalJudge,
    PydanticEvalsJudge,
    SilentDegradationFault,
    chaos_call,
    chaos_session,
    fidelity_session,
)


def answer():
    return "Paris is the capital. It lies on the Seine."


def first_sentence(text):
    return text.partition(".")[0]


for judge in (DeepEvalJudge(ExactMatchMetric()), PydanticEvalsJudge(Contains("Paris"))):
    fault = SilentDegradationFault(first_sentence)
    with fidelity_session(judge), chaos_session([fault]) as session:
        chaos_call(answer, step_name="llm")
    print(f"{judge.name}: {session.events[0].fidelity_score}")
