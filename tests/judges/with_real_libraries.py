"""Run where DeepEval and Pydantic Evals are installed. Prints the example's lines, then JSON."""

import asyncio
import json
import runpy
import sys
from dataclasses import dataclass

reached = []


def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        reached.append(repr(arguments))
        raise OSError("This test has no network.")


def main():
    from deepeval.metrics import ExactMatchMetric, PatternMatchMetric
    from pydantic_evals.evaluators import Contains, EqualsExpected, EvaluationReason, Evaluator

    import agentic_chaos as ac

    class Inspecting(ExactMatchMetric):
        def measure(self, case):
            return (case.input, case.name, case.context) == ("llm", "llm", ["step_name=llm"])

    @dataclass
    class Length(Evaluator):
        async def evaluate(self, ctx):
            share = len(ctx.output) / len(ctx.expected_output)
            return {"score": EvaluationReason(share, "Shorter."), "pass": False}

    async def answer():
        return "Paris, sir"

    async def scores(judge):
        fault = ac.SilentDegradationFault(lambda text: text[:5])
        with ac.fidelity_session(judge), ac.chaos_session([fault]) as session:
            ac.chaos_call(str, "Paris, sir", step_name="llm")
            await ac.chaos_acall(answer, step_name="llm")
        return [event.detail.get("judge_error", event.fidelity_score) for event in session.events]

    def emptied(judge):
        fault = ac.ToolCallFailureFault("empty")
        with ac.fidelity_session(judge), ac.chaos_session([fault]) as session:
            ac.chaos_call(str, "Paris")
        return session.events[0].detail.get("judge_error", session.events[0].fidelity_score)

    runpy.run_path(sys.argv[1])
    metrics = ExactMatchMetric(), PatternMatchMetric("Paris"), Inspecting()
    evaluators = EqualsExpected(), Contains("Paris"), Length()
    found = {type(each).__name__: ac.DeepEvalJudge(each) for each in metrics}
    found |= {type(each).__name__: ac.PydanticEvalsJudge(each) for each in evaluators}
    result = {name: asyncio.run(scores(judge)) for name, judge in found.items()}
    result["emptied"] = [emptied(found[name]) for name in ("ExactMatchMetric", "EqualsExpected")]
    print(json.dumps(result | {"reached": reached}))


sys.addaudithook(refuse_the_network)
main()
