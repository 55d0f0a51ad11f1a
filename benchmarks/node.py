"""A Node agent beside the same agent in Python: a whole search's time, and its findings."""

import os
import shutil
import sys
from tempfile import TemporaryDirectory

from benchmarks.harness import show
from tests.support.node import node_project
from tests.zoo.catalogue import BUGS, PORTED, with_bug
from tests.zoo.habitat import AGENTS, Specimen, search

CLIENTS = {
    "The OpenAI SDK": ("chat", "openai"),
    "The OpenAI SDK, streaming": ("chat --stream", "openai --stream"),
    "No library": ("urllib", "fetch"),
}


def explored(specimen, **options):
    with TemporaryDirectory() as out:
        return search(specimen, out, **options)[0]


def seconds_of(command):
    found = explored(Specimen(command))
    if found.verdict != "passed" or found.findings:
        sys.exit(f"{command}: {found.reason} {found.findings} {found.inconclusive}")
    return found.seconds


def times(rounds):
    script = shutil.copy(AGENTS / "node/teller.mjs", node_project())
    for name, (python, node) in CLIENTS.items():
        pairs = [
            (seconds_of(f"teller.py {python}"), seconds_of(f"{script} {node}"))
            for _ in range(rounds)
        ]
        # Whatever else the machine does can only add time.
        in_python, in_node = map(min, zip(*pairs, strict=True))
        yield name, f"{in_python:.1f} s", f"{in_node:.1f} s", f"{in_node / in_python:.2f}x"


def schedules_of(specimen, faults):
    found = explored(specimen, faults=faults)
    failing = {(f.kind, each) for f in found.findings for each in (f.schedule, *f.also)}
    return failing | {("inconclusive", doubt.schedule) for doubt in found.inconclusive}


def agreement(names, faults_of):
    for name in names:
        python = schedules_of(with_bug(name, "urllib"), faults_of(name))
        node = schedules_of(with_bug(name, "fetch", node=True), faults_of(name))
        named = BUGS[name].kind in dict(node)
        yield name, BUGS[name].kind, named, len(node), sorted(python ^ node) or "none"


def main(arguments):
    quick = "--quick" in arguments
    os.environ["OPENAI_API_KEY"] = "offline"
    if "--findings" not in arguments:
        show(
            "node", ("A default search", "Python", "Node", "Ratio"), list(times(1 if quick else 3))
        )
    rows = list(agreement(PORTED, lambda name: BUGS[name].faults if quick else None))
    show("The zoo in Node", ("agent", "planted", "named", "failing trials", "differences"), rows)
    sys.exit(not all(named and differences == "none" for _, _, named, _, differences in rows))


if __name__ == "__main__":
    main(sys.argv[1:])
