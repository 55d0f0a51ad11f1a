"""Contents for `explore.json`, written out as data."""

from hashlib import sha1

from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY

FAULTS = sorted(FAULT_REGISTRY)[:20]


def row(index, start=None, **fields):
    start = index / 10 if start is None else start
    kind, label = ("tool", "GET /balance") if index % 2 else ("model", "chat gpt-4o")
    timing = {"start": start, "end": start + 0.05}
    return {"index": index, "kind": kind, "label": label, "got": "200", **timing, **fields}


def said(messages, role, text, name=""):
    """Adds a message to `messages`, and gives the list of ids that names it."""
    key = sha1(f"{role} {name} {text}".encode()).hexdigest()[:12]
    messages[key] = {"role": role, "text": text, "name": name}
    return [key]


def trial(schedule, outcome="right", kind=None, **fields):
    findings = [{"kind": kind, "detail": f"It showed {kind}."}] if kind else []
    ending = {"ending": "exited 0", "seconds": 1.0, "calls": 3}
    return {"schedule": schedule, "outcome": outcome, "findings": findings, **ending, **fields}


def finding(kind, severity, schedule, **fields):
    told = {"detail": f"It showed {kind}.", "advice": "Mend it.", "where": "agent.py:7"}
    replay = f"agentic-chaos replay {schedule} -- python agent.py"
    which = {"kind": kind, "severity": severity, "schedule": schedule}
    return {**which, **told, "replay": replay, **fields}


def exploration(verdict, results=(), calls=3, **fields):
    return {
        "format": 1,
        "verdict": verdict,
        "reason": f"It {verdict}.",
        "command": ["python", "agent.py"],
        "trials": len(results),
        "calls": [row(index, site=str(index)) for index in range(calls)],
        "findings": [],
        "replay": "agentic-chaos replay SCHEDULE -- python agent.py",
        "results": list(results),
        **fields,
    }


def large_exploration(trials):
    """Every fault at every call of a long agent. Each call has its own reply to be edited."""
    calls, results, messages = trials // len(FAULTS), [], {}
    replies = [f"Step {call}: " + "the balance is 1250. " * 10 for call in range(calls)]
    talk = [
        {
            "asked": said(messages, "user", f"Question {call}? " * 20),
            "answered": said(messages, "assistant", reply),
        }
        for call, reply in enumerate(replies)
    ]
    for call, reply in enumerate(replies):
        for number, fault in enumerate(FAULTS):
            cut = said(messages, "assistant", reply[: 9 * number])
            edit = {**talk[call], "intended": talk[call]["answered"], "answered": cut}
            timeline = [row(call, fault=fault, **edit)]
            timeline += (row(n, **talk[n]) for n in range(call + 1, min(calls, call + 24)))
            outcome = ("failed", "crash") if (call * 7 + number) % 97 == 0 else ("right", None)
            story = {"timeline": timeline, "stdout": reply, "calls": calls}
            results.append(trial(f"{call}:{fault}", *outcome, **story))
    first, *also = (each["schedule"] for each in results if each["findings"])
    crash = finding("crash", "medium", first, also=also)
    document = exploration("failed", results, calls, findings=[crash], messages=messages)
    document["calls"] = [call | talk[call["index"]] for call in document["calls"]]
    return document
