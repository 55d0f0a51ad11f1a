"""A snapshot's inputs, taken from the model calls of a recording."""

from collections.abc import Iterable

from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.json_data import Json, as_text
from agentic_chaos.protocols.providers.conversation import Turn
from agentic_chaos.recording.file import Recording
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath
from agentic_chaos.support.redact import Redactor


def recorded_inputs(path: StrPath) -> dict[str, str | None]:
    """Keywords for `DriftSnapshot.create`, from the clean run's calls that a model answered."""
    classify = Classifier().classify
    histories: list[list[Turn]] = []
    models, fingerprints, answer = [], [], None
    for entry in Recording.load(path).entries:
        call, response = classify(entry.request), entry.response
        if not (call.dialect and response and (reply := call.dialect.read(response))):
            continue
        histories.append(call.dialect.turns(call.json or {}))
        models.append(call.model)
        fingerprints.append(_fingerprint(call.dialect.message(response) or {}, call.model))
        answer = reply.text or answer
    if not histories:
        raise UsageError(f"The recording {path} has no call that a model answered.")
    # Later user turns often quote replies and tools' results, which are not the prompt.
    system = (turn.text for history in histories for turn in history if turn.role == "system")
    asked = (turn.text for turn in histories[0] if turn.role == "user")
    inputs = {
        "prompt_text": _distinct([*system, *asked], "\n\n"),
        "model_name": _distinct(sorted(models), ", "),
        "model_fingerprint": _distinct(sorted(fingerprints), ", "),
        "output_text": answer,
    }
    # A recording of format 1 may hold secrets that are found today.
    redact = Redactor().text
    return {name: text and _encodable(redact(text)) for name, text in inputs.items()}


def _fingerprint(message: Json, asked_for: str) -> str:
    """OpenAI's own, or else the version that answered to an alias."""
    version = as_text(message.get("modelVersion") or message.get("model"))
    return as_text(message.get("system_fingerprint")) or ("" if version == asked_for else version)


def _distinct(texts: Iterable[str], separator: str) -> str | None:
    return separator.join(dict.fromkeys(filter(None, texts))) or None


def _encodable(text: str) -> str:
    """A model's text can hold half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()
