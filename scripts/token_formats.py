"""Rewrites support/redact/token_formats.json from the rules of the Betterleaks secret scanner.

    betterleaks config show | python scripts/token_formats.py "$(betterleaks --version)"

It keeps the sure rules for tokens that name themselves by a prefix. Needs Python 3.11.
"""

import json
import re
import sys
from pathlib import Path

import tomllib

TABLE = Path(__file__).parents[1] / "src/agentic_chaos/support/redact/token_formats.json"
# What a rule asks of the text around its token. We look only at words, and bound them ourselves.
OPENING = re.compile(r"\A(?:\\b|\(\?:\^\|\[[^]]*\]\))")
CLOSING = re.compile(r"(?:\\b|\(\?:[^()]*(?:\$|\\z)[^()]*\))\Z")
PREFIX = re.compile(r"\(?(?:\(\?:)?(?:[\w-]|\\[.$]){2}")
NEEDS_CONTEXT = re.compile(r"\{0,\d+\}|\\s|://|\.com|\(\?-i|_session=")


def pattern_of(rule: dict) -> str | None:
    written = rule.get("regex", "")
    bare = CLOSING.sub("", OPENING.sub("", written.replace("(?i)", "")))
    sure = rule["confidence"] == "high" and not rule.get("skipReport")
    if not sure or not PREFIX.match(bare) or NEEDS_CONTEXT.search(bare):
        return None
    pattern = "(?i)" * ("(?i)" in written) + bare.replace("[:alnum:]", "A-Za-z0-9")
    return re.compile(pattern).pattern


def main() -> None:
    rules = tomllib.load(sys.stdin.buffer)["rules"]
    rows = ([each["id"], each.get("keywords"), pattern_of(each)] for each in rules)
    source = f"The default rules of Betterleaks {sys.argv[1]} (MIT licence)."
    formats = ",\n".join(json.dumps(row) for row in rows if all(row))
    TABLE.write_text(f'{{"source": {json.dumps(source)}, "formats": [\n{formats}\n]}}\n')


if __name__ == "__main__":
    main()
