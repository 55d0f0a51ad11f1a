"""A chaos test's files in the report folder."""

import re
from hashlib import sha256
from pathlib import Path

from agentic_chaos.pytest_plugin.fixture import Chaos
from agentic_chaos.support.files import write_json


def stem_of(nodeid: str) -> str:
    """A file name that is safe everywhere. The hash keeps ids that read alike apart."""
    readable = re.sub(r"[^A-Za-z0-9_.-]+", "_", nodeid).strip("_")[:120]
    return f"{readable}-{sha256(nodeid.encode(errors='surrogatepass')).hexdigest()[:12]}"


def save_reports(folder: Path, nodeid: str, chaos: Chaos) -> None:
    """Files that this run did not produce are removed: they would pass for its results."""
    stem = stem_of(nodeid)
    for kind, report in (("chaos", chaos.report), ("baseline", chaos.baseline_report)):
        path = folder / f"{stem}.{kind}.json"
        if report is None:
            path.unlink(missing_ok=True)
        else:
            report.save(path)
    (folder / f"{stem}.html").unlink(missing_ok=True)
    path = folder / f"{stem}.contracts.json"
    if chaos.contract_report is None:
        path.unlink(missing_ok=True)
    else:
        write_json(path, {**chaos.contract_report.as_json(), "nodeid": nodeid})
