"""The name of a call in a schedule, as in `@3fa9c2e1:stall`.

It must come out the same in any run, with nothing learnt, and stored schedules hold it. So it is
coarse: calls that share a signature are counted, and never taken for one another.
"""

import re
from collections.abc import Iterable

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.fields import request_fields
from agentic_chaos.protocols.fresh import without_clocks_and_ids
from agentic_chaos.protocols.json_data import as_text, digest
from agentic_chaos.protocols.providers.wording import is_free_text

_LIKELY_TO_VARY = re.compile(
    r"(?:\A|\.)(?:x[-_])?(?:idempoten\w+[-_]?(?:key|token)|(?:request|trace|span|correlation)[-_]?id"
    r"|nonce|timestamp|ts|(?:sent|created|requested)[-_]?at|attempts?|retry(?:[-_]?count)?)\Z",
    re.IGNORECASE,
)
_DIALECTS_OF_0_7 = ("chat", "responses", "anthropic", "gemini")


def signatures(call: Call) -> set[str]:
    """Its name today, and the one that a schedule of 0.7 may have for it."""
    if call.dialect and call.dialect.name not in _DIALECTS_OF_0_7:
        fields = (text for path, text in request_fields(call) if not _LIKELY_TO_VARY.search(path))
        return {signature(call), _digest(call, as_text((call.json or {}).get("model")), fields)}
    return {signature(call), signature(call, with_prose=True)} if call.write else {signature(call)}


def signature(call: Call, *, with_prose: bool = False) -> str:
    """A write's prose is left out, since a model words it anew. Schedules of 0.7 kept it in."""
    if call.dialect:
        turns = call.dialect.turns(call.json or {})
        said = [turn.text for turn in turns if turn.role in ("system", "user")]
        said.append(str(len(turns)))
    else:
        fields = [field for field in request_fields(call) if not _LIKELY_TO_VARY.search(field[0])]
        kept = with_prose or not (call.write or call.protocol.is_local_tool)
        said = [text for path, text in fields if kept or not is_free_text(path, text)]
    return _digest(call, call.model, said)


def _digest(call: Call, model: str, said: Iterable[str]) -> str:
    return digest([call.request.method, model, *map(without_clocks_and_ids, said)], 8)
