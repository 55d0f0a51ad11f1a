"""The offline model's embeddings. Texts that share words lie close, so retrieval works."""

import math
import re
import struct
from base64 import b64encode
from typing import Any
from zlib import crc32

from agentic_chaos.protocols.json_data import Json, as_int, as_list, objects
from agentic_chaos.protocols.providers.gemini_parts import field, parts_of
from agentic_chaos.protocols.providers.history import content_text

DIMENSIONS = 1536
MAX_DIMENSIONS = 8192


def embed(path: str, body: Json) -> Json | None:
    """The reply, if `path` is a provider's for embeddings."""
    if path.endswith(":embedContent"):
        return {"embedding": _for_gemini(body)}
    if path.endswith(":batchEmbedContents"):
        return {"embeddings": list(map(_for_gemini, objects(body.get("requests"))))}
    # An input is a text or a list of token numbers, and may come alone.
    given = as_list(body.get("input") or body.get("values"))
    inputs = given if given and not isinstance(given[0], int) else [body.get("input")]
    if path.endswith(("/api/embed", "/embedding-model")):
        return {"embeddings": [_vector(str(each), body.get("dimensions")) for each in inputs]}
    if not path.endswith("/embeddings"):
        return None
    data = []
    for index, each in enumerate(inputs):
        vector: Any = _vector(str(each), body.get("dimensions"))
        if body.get("encoding_format") == "base64":
            vector = b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), len(str(inputs)) // 4)
    return {"object": "list", "data": data, "model": body.get("model"), "usage": usage}


def _for_gemini(request: Json) -> Json:
    text = content_text(parts_of(request.get("content")))
    return {"values": _vector(text, field(request, "output_dimensionality"))}


def _vector(text: str, dimensions: Any) -> list[float]:
    counts = [0.0] * min(max(as_int(dimensions), 0) or DIMENSIONS, MAX_DIMENSIONS)
    for word in re.findall(r"\w+", text.casefold()) or [""]:
        counts[crc32(word.encode(errors="replace")) % len(counts)] += 1
    length = math.hypot(*counts)
    return [count / length for count in counts]
