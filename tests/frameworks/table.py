"""Rewrites the tables of docs/frameworks.md from the explore.json files that the tests kept.

Run `make test-frameworks`, then `python -m tests.frameworks.table`.
"""

import json
import re
import sys
from collections import defaultdict

from agentic_chaos.verdict.judge import RULES
from tests.frameworks.stage import EXPLORATIONS
from tests.support.environments import ROOT
from tests.support.frameworks import LIBRARIES

PAGE = ROOT / "docs" / "frameworks.md"
WORDS = {
    "wrong_side_effect": "**wrong write**",
    "duplicate_side_effect": "**double write**",
    "silent_wrong": "**silent**",
    "hang": "**hang**",
    "unbounded_loop": "**loop**",
    "invalid_history": "**bad history**",
    "cannot_resume": "**no resume**",
    "crash": "crash",
    "gave_up": "gave up",
    "retry_storm": "storm",
    "retried_permanent": "retried",
    "ignored_retry_after": "early",
    "slow_recovery": "slow",
    "unsignalled_failure": "exits 0",
    "skipped_fallback": "no fallback",
    "inconclusive": "?",
    "stopped": "stops",
    "right": "ok",
}
assert {rule.kind for rule in RULES} <= set(WORDS)


def worst_outcomes(exploration):
    """For each kind of call and each fault, the worst that came of it at any call."""
    seen = defaultdict(set)
    for trial in exploration["results"]:
        if single := re.fullmatch(r"(\d+)(-\d+)?:(\w+)", trial["schedule"]):
            index, burst, fault = single.groups()
            site = exploration["calls"][int(index)]["kind"], f"`{fault}`" + (" x3" if burst else "")
            seen[site] |= {each["kind"] for each in trial["findings"]} or {trial["outcome"]}
    return {site: WORDS[min(kinds, key=list(WORDS).index)] for site, kinds in seen.items()}


def tables(explorations):
    """`explorations` maps each column's heading to its explore.json."""
    columns = [worst_outcomes(each) for each in explorations.values()]
    lines = []
    for kind in ("model", "tool"):
        rows = [[f"Fault at a {kind} call", *explorations], ["---"] * (len(columns) + 1)]
        for site in sorted({site for column in columns for site in column if site[0] == kind}):
            rows.append([site[1], *(column.get(site, "") for column in columns)])
        lines += ["", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join(lines) + "\n\n"


def main():
    explorations = {}
    for library in LIBRARIES:
        path = EXPLORATIONS / f"{library.name}.json"
        if not path.exists():
            sys.exit(f"{path} is missing. Run `make test-frameworks` first.")
        explorations[f"{library.title} {library.version}"] = json.loads(path.read_text())
    before, _, after = re.split(r"(?s)(?<=<!-- tables -->\n)(.*)(?=<!-- end)", PAGE.read_text())
    PAGE.write_text(before + tables(explorations) + after)


if __name__ == "__main__":
    main()
