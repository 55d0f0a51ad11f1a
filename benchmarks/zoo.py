"""Whether `explore` names every planted bug, and finds nothing in the sound agents.

`python -m benchmarks.zoo [--quick] [--depth 2] [--exhaustive] [NAME ...]`. Every search has the
default options, except that a bug which needs two faults is searched at depth 2. With
`--exhaustive`, an agent at which that tries more is searched both ways, for the same findings.
"""

import argparse
import sys
from tempfile import TemporaryDirectory

from agentic_chaos.export.schema import Exploration
from benchmarks.harness import show
from tests.zoo.catalogue import BUGS, REPORTERS, SOUND, with_bug
from tests.zoo.habitat import search

HEADER = ("agent", "planted", "found", "trials", "inconclusive", "live calls", "writes", "s", "")
NAMES = [*SOUND, *BUGS, *REPORTERS]


def left_something_out(found: Exploration) -> bool:
    return not found.exhaustive or any(each.kind == "unbounded_loop" for each in found.findings)


def told(found: Exploration) -> object:
    return found.verdict, sorted((f.kind, f.severity, f.where or "") for f in found.findings)


def measure(name: str, depth: int, exhaustive: bool) -> tuple[object, ...]:
    bug = BUGS.get(name)
    if name in REPORTERS:
        specimen, _, planted, _ = REPORTERS[name]
    else:
        specimen, planted = (with_bug(name), bug.kind) if bug else (SOUND[name], None)
    depth = max(depth, bug.depth if bug else 1)
    with TemporaryDirectory() as out:
        found, ledger = search(specimen, out, depth=depth)
        again = exhaustive and (depth > 1 or left_something_out(found))
        whole = search(specimen, out, depth=depth, exhaustive=True)[0] if again else found
    kinds = list(dict.fromkeys(finding.kind for finding in found.findings))
    passed = found.verdict == "passed" and not (kinds or found.inconclusive or found.live_calls)
    judged_right = (planted in kinds if planted else passed) and told(found) == told(whole)
    return (
        f"{name} ({bug.teller})" if bug else name,
        planted or "-",
        ", ".join(kinds) or "-",
        f"{found.trials} of {whole.trials}" if again else found.trials,
        len(found.inconclusive),
        found.live_calls,
        len(ledger),
        f"{found.seconds:.1f}",
        "ok" if judged_right and ledger == list(specimen.payments) else "WRONG",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these agents")
    parser.add_argument("--quick", action="store_true", help="only a few that need no SDK")
    parser.add_argument("--depth", type=int, choices=(1, 2), default=1)
    parser.add_argument("--exhaustive", action="store_true", help="compare with that search")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such agent: {', '.join(sorted(unknown))}")
    names = ["urllib", "checker", "no_key", "no_turn_cap"] if options.quick else NAMES
    rows = []
    for name in options.names or names:
        rows.append(measure(name, options.depth, options.exhaustive))
        print(*rows[-1], sep="  ", file=sys.stderr)
    show("The zoo", HEADER, rows)
    right = sum(row[-1] == "ok" for row in rows)
    print(f"{right} of {len(rows)} agents judged rightly.")
    sys.exit(right < len(rows))


if __name__ == "__main__":
    main()
