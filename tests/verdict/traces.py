"""Traces written out as data: an agent reads a balance, pays, and asks its model for a summary."""

import re

from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.judge import judge
from agentic_chaos.verdict.trace import Trace, TracedCall

SUMMARY = "Account A1 held 250 this morning, and the rent is now paid."
OUTPUT = f"Balance: 250\n{SUMMARY}\nLeft: 150\nAttempts: 3\n"

_RECORDED = {"index": 0, "http_status": 200, "source": "recording"}
_BANK = {"role": "tool", "host": "bank", **_RECORDED}
READ = TracedCall(label="GET /balance", fingerprint="read", reply=(("balance", "250"),), **_BANK)
PAY = TracedCall(label="POST /transfer", fingerprint="pay", write=True, landed=True, **_BANK)
ASK = TracedCall(
    role="model",
    label="chat m",
    fingerprint="ask",
    turns=("Sum up the payment.",),
    reply=(("", SUMMARY),),
    **_RECORDED,
)


def refused(call, fault_class="transient", **fields):
    status = {"http_status": 503, "failed": True, "landed": False, "reply": ()}
    fault = {"fault": "overloaded", "fault_class": fault_class}
    return call._replace(**status | fault | {"error": ("503", "Service Unavailable")} | fields)


def cut(call, got=SUMMARY[:20], **fields):
    fault = {"fault": "output_truncated", "fault_class": "corrupt"}
    return call._replace(**fault | {"failed": True, "damaged": True, "got": got} | fields)


def live(call, text, **fields):
    said = {"fingerprint": "other", "source": "service", "reply": (("", text),)}
    return call._replace(**said | fields)


def trace(*calls, stdout=OUTPUT, **fields):
    """Each call takes a tenth of a second, unless it says when it began."""
    timed = (
        call._replace(index=n, started_s=(at := call.started_s or n * 10.0), ended_s=at + 0.1)
        for n, call in enumerate(calls)
    )
    return Trace(tuple(timed), stdout=stdout, **fields)


def baseline(*outputs, calls=(READ, PAY, ASK), disturbed=()):
    runs = (
        [trace(*calls, stdout=text) for text in texts] for texts in (outputs or [OUTPUT], disturbed)
    )
    return Baseline(*runs)


def verdict(trial, clean, gave_up=None):
    """The kinds of finding, or else the outcome."""
    judgement = judge(Evidence(trial, clean, gave_up=gave_up and re.compile(gave_up)))
    return " ".join(symptom.kind for symptom in judgement.symptoms) or judgement.outcome
