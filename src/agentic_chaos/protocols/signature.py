"""The name of a call in a schedule, as in `@3fa9c2e1:stall`.

It must come out the same in any run, with nothing learnt, and stored schedules hold it. So it is
coarse: calls that share a signature are counted, and never taken for one another.
"""

import re

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.fields import request_fields
from agentic_chaos.protocols.fresh import without_clocks_and_ids
from agentic_chaos.protocols.json_data import digest
from agentic_chaos.protocols.providers.wording import is_free_text

_LIKELY_TO_VARY = re.compile(
    r"(?:\A|\.)(?:x[-_])?(?:idempoten\w+[-_]?(?:key|token)|(?:request|trace|span|correlation)[-_]?id"
    r"|nonce|timestamp|ts|(?:sent|created|requested)[-_]?at|attempts?|retry(?:[-_]?count)?)\Z",
    re.IGNORECASE,
)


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
    return digest([call.request.method, call.model, *map(without_clocks_and_ids, said)], 8)
