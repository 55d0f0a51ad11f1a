"""Bug: when the model fails, the default decision is printed as if the model had made it."""

import json
import uuid
from contextlib import suppress

import plain

decision = {"id": uuid.uuid4().hex, "approved": False}
with suppress(SystemExit):
    decision["approved"] = plain.patiently(plain.say, "Approve or reject: taxi") == "approve"
print(json.dumps(decision))
