"""Request bodies in each dialect, built from one description of a conversation.

An entry is "system", "user", "assistant", ("calls", ids) or ("results", ids).
"""

from agentic_chaos.protocols.providers.dialects import DIALECTS


def _chat(kind, ids, text):
    if kind == "calls":
        function = {"name": "f", "arguments": "{}"}
        calls = [{"id": i, "type": "function", "function": function} for i in ids]
        return [{"role": "assistant", "content": None, "tool_calls": calls}]
    if kind == "results":
        return [{"role": "tool", "tool_call_id": i, "content": text} for i in ids]
    return [{"role": kind, "content": text}]


def _responses(kind, ids, text):
    if kind == "calls":
        calls = [
            {"type": "function_call", "call_id": i, "name": "f", "arguments": "{}"} for i in ids
        ]
        return [{"type": "reasoning", "summary": []}, *calls]
    if kind == "results":
        return [{"type": "function_call_output", "call_id": i, "output": text} for i in ids]
    return [{"role": kind, "content": text}]


def _anthropic(kind, ids, text):
    if kind == "calls":
        calls = [{"type": "tool_use", "id": i, "name": "f", "input": {}} for i in ids]
        return [{"role": "assistant", "content": calls}]
    if kind == "results":
        results = [{"type": "tool_result", "tool_use_id": i, "content": text} for i in ids]
        return [{"role": "user", "content": results}]
    return [{"role": kind, "content": [{"type": "text", "text": text}]}]


def _gemini(kind, ids, text):
    if kind == "calls":
        calls = [{"functionCall": {"id": i, "name": "f", "args": {}}} for i in ids]
        return [{"role": "model", "parts": calls}]
    if kind == "results":
        answers = [{"id": i, "name": "f", "response": {"result": text}} for i in ids]
        return [{"role": "user", "parts": [{"functionResponse": each} for each in answers]}]
    return [{"role": "model" if kind == "assistant" else kind, "parts": [{"text": text}]}]


def _gateway(kind, ids, text):
    if kind == "calls":
        calls = [{"type": "tool-call", "toolCallId": i, "toolName": "f", "input": {}} for i in ids]
        return [{"role": "assistant", "content": calls}]
    if kind == "results":
        result = {"type": "tool-result", "output": {"type": "text", "value": text}}
        return [{"role": "tool", "content": [result | {"toolCallId": i} for i in ids]}]
    return _chat(kind, ids, text) if kind == "system" else _anthropic(kind, ids, text)


def _converse(kind, ids, text):
    if kind == "calls":
        calls = [{"toolUse": {"toolUseId": i, "name": "f", "input": {}}} for i in ids]
        return [{"role": "assistant", "content": calls}]
    if kind == "results":
        results = [{"toolResult": {"toolUseId": i, "content": [{"text": text}]}} for i in ids]
        return [{"role": "user", "content": results}]
    return [{"role": kind, "content": [{"text": text}, {"cachePoint": {"type": "default"}}]}]


def _interactions(kind, ids, text):
    if kind == "calls":
        calls = [{"type": "function_call", "id": i, "name": "f", "arguments": {}} for i in ids]
        return [{"type": "thought", "signature": "c2ln"}, *calls]
    if kind == "results":
        return [{"type": "function_result", "call_id": i, "result": text} for i in ids]
    step = "user_input" if kind == "user" else "model_output"
    return [{"type": step, "content": [{"type": "text", "text": text}]}]


_BUILDERS = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "gateway": _gateway,
    "converse": _converse,
    "invoke": _anthropic,
    "ollama": _chat,
    "interactions": _interactions,
}
WITH_TOOLS = [dialect for dialect in DIALECTS if dialect.name != "ollama-generate"]


def body_of(dialect, entries):
    body = {"model": "m", dialect.history_key: []}
    if dialect.name == "converse":
        body["toolConfig"] = {}
    for position, entry in enumerate(entries):
        kind, ids = (entry, ()) if isinstance(entry, str) else entry
        text = f"{kind} {position}"
        if kind == "system" and dialect.system_keys:
            forms = {"gemini": {"parts": [{"text": text}]}, "converse": [{"text": text}]}
            body[dialect.system_keys[0]] = forms.get(dialect.name, text)
        else:
            body[dialect.history_key] += _BUILDERS[dialect.name](kind, ids, text)
    return body
