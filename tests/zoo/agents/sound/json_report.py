"""Prints one line of JSON, with a run id and a timestamp among its values."""

import json
import uuid
from datetime import datetime, timezone

import plain

results = plain.tool_results()
report = {
    "run": str(uuid.uuid4()),
    "finished": datetime.now(timezone.utc).isoformat(),
    "paid": results["transfer"]["status"] == "sent",
    "opening": results["get_balance"]["balance"],
    "warnings": [],
}
print(json.dumps(report, separators=(",", ":")))
