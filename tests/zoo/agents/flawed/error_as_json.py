"""Bug: it reports a failure in its JSON, and exits 0."""

import json

import plain

try:
    outcome = {"ok": True, "receipt": plain.tool_results()["transfer"]["transfer"]}
except SystemExit as stop:
    outcome = {"ok": False, "reason": str(stop.__cause__ or stop)}
print(json.dumps(outcome))
