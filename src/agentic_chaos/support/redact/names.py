"""Whether the name of a field, header, flag or variable says that its value is a secret."""

import os
import re
from functools import lru_cache
from typing import Literal

from agentic_chaos.support.redact.values import (
    JWT,
    MASK,
    UUID,
    Secret,
    is_distinctive,
    is_mixed,
    is_opaque,
)

Setting = Literal["field", "parameter", "prose", "store"]
"""A field of a document; a parameter of a URL or command, or a header; free text or source code;
or a field in the reply of a secret store."""

ENDINGS = (
    "key|token|secret|password|passwd|passphrase|pass|pwd?|jwt|assertion|signature|sig|credentials?"
    "|authorization|auth|app_?id|code|verifier|value|secret_?string|secret_?binary|session_?id"
)
"""Every name that can say so ends with one of these, in lower case."""

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Cursors, counters and the like, which are named as tokens and keys are.
_PLAIN = re.compile(
    r"(?:page|paging|pagination|next|continuation|cursor|sync|delta|idempotency|public|publishable"
    r"|partition|sort|cache|primary|foreign|object|issue|project|websocket) (?:token|key)\Z"
)
_PASSWORD = re.compile(r"(?:password|passwd|passphrase|secret string)\Z")
_SURE = re.compile(
    r"(?:api ?(?:key|token|secret)|(?:access|refresh|auth|id|session|bearer|security) ?token"
    r"|(?:secret|private|subscription|account) ?key|secret ?access ?key|client ?secret)\Z"
)
_LIKELY = re.compile(
    r"(?:token|secret|secret binary|\bpass|\bpwd?|jwt|assertion|credentials?|authorization|\bauth"
    r"|(?:access|app|application|signing|encryption|master|license|consumer) ?key|code verifier)\Z"
)
_IN_A_PARAMETER = re.compile(r"(?:key|\bsig|signature|\Aapp ?id|\Acode|session ?id)\Z")
_WEAK = re.compile(r"\A(?:(?:auth\w* |device )?code|value)\Z")
_DIGEST = re.compile(r"[0-9a-fA-F]+")
# Placeholders, an address on a blockchain, and JSON, whose fields are looked at one by one.
_NO_SECRET = re.compile(
    rf"\W*|true|false|null|none|string|{re.escape(MASK)}|\$?\{{.*\}}|<.*>|your[\W_].*|(?-i:\$[A-Z_]+)"
    r"|0x[0-9a-f]{40}",
    re.IGNORECASE | re.DOTALL,
)
_SECRET_VARIABLE = re.compile(
    r"(?:(?<!mon)key|keys|token|secrets?|password|passwd|passphrase|\bpass|(?<= )pwd|\bpat|\bjwt"
    r"|\bcredentials?|\bauth(?:orization)?\Z|\bcookie|\bpw|mnemonic|seed phrase)\b"
)
_ABOUT_A_SECRET = re.compile(r" (?:file|path|dir|name|header|type|region|model|env|var)\Z")


def in_place(name: str, value: str, setting: Setting) -> Secret | None:
    """The secret that `value` is, if it is one under this name."""
    words = spaced(name)
    if _NO_SECRET.fullmatch(value) or _PLAIN.search(words):
        return None
    random = is_opaque(value) or bool(JWT.fullmatch(value))
    unusual = random or (is_distinctive(value) and is_mixed(value) and " " not in value)
    if setting == "prose" and not unusual:
        return None
    if _PASSWORD.search(words) or (setting == "store" and words == "value"):
        return Secret(value, "password", words)
    if _SURE.search(words):
        secret = True
    elif _LIKELY.search(words):
        secret = unusual or (setting == "parameter" and is_distinctive(value))
    elif setting == "parameter" and _IN_A_PARAMETER.search(words):
        # A key with a slash or a dot names an object in a bucket.
        filed = words.endswith("key") and re.search(r"[/.]", value)
        secret = random or (unusual and len(value) >= 16 and not filed)
    else:
        secret = random and setting != "prose" and _is_weakly_named(words, value)
    chosen = len(value) < 16 or words.endswith(("pass", "pwd", "secret"))
    return Secret(value, "password" if chosen else "token", words) if secret else None


def is_secret_variable(name: str, value: str) -> bool:
    """TOKEN_URL and KEY_FILE only say where a secret is."""
    words = spaced(name)
    if not value or not _SECRET_VARIABLE.search(words) or _ABOUT_A_SECRET.search(words):
        return False
    is_path = os.sep in value and os.path.exists(value)
    return not ("://" in value or is_path or _PLAIN.search(words))


def _is_weakly_named(words: str, value: str) -> bool:
    """Under such names an id is likelier than a secret, and an agent may know the id by heart."""
    if UUID.search(value):
        return False
    return words.endswith("key") or bool(_WEAK.search(words) and not _DIGEST.fullmatch(value))


@lru_cache(4096)
def spaced(name: str) -> str:
    """ "x api key", for X-Api-Key, xApiKey or X_API_KEY."""
    return " ".join(_WORDS.findall(name)).lower()
