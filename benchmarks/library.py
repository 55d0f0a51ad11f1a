"""What the wrappers cost beside agentic-chaos 0.6.0, and one session under load."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import environment, show

PROBE = Path(__file__).with_name("library_probe.py")
IMPORTS = {
    "import agentic_chaos": "import agentic_chaos",
    "import, open a session, make a call": (
        "from agentic_chaos import chaos_session, chaos_call, TokenTimeoutFault\n"
        "with chaos_session([TokenTimeoutFault(probability=0)]): chaos_call(int)"
    ),
}
TARGETS = {
    "import agentic_chaos": 5,
    "import, open a session, make a call": 2,
    "chaos_call in a session, no fault": 2,
    "chaos_call in a session, probability 0": 2,
    "wrap_tool in a session, no fault": 2,
    "chaos_call, injecting an error": 4,
    "chaos_call, injecting damage": 4,
    "chaos_acall": 20,
    "one stream chunk": 2,
    "one async stream chunk": 2,
    "chaos_call outside a session": 1,
    "wrap_tool outside a session": 1,
    "chaos_acall outside a session": 1,
    "one stream chunk outside a session": 1,
}


def output(python: Path | str, *arguments: str) -> str:
    return subprocess.run([python, *arguments], check=True, capture_output=True, text=True).stdout


def measure(python: Path | str) -> dict[str, float]:
    seconds: dict[str, float] = json.loads(output(python, "-I", str(PROBE), "cost"))
    for name, code in IMPORTS.items():
        timed = f"import time\nt = time.process_time()\n{code}\nprint(time.process_time() - t)"
        seconds[name] = float(output(python, "-I", "-c", timed))
    return seconds


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.2f} µs"


def main() -> None:
    peer = environment("agentic-chaos-0.6", "agentic-chaos==0.6.0")
    # Alternating, and keeping each side's best, lets other load on the machine cancel out.
    rounds = [(measure(sys.executable), measure(peer)) for _ in range(2 if QUICK else 7)]
    rows = []
    for name, target in TARGETS.items():
        ours, theirs = (min(pair[side][name] for pair in rounds) for side in (0, 1))
        rows.append((name, duration(ours), duration(theirs), f"{theirs / ours:.1f}x", f"{target}x"))
    show("Library, CPU time", ("What", "Ours", "agentic-chaos 0.6.0", "Ratio", "Target"), rows)
    load = json.loads(output(sys.executable, "-I", str(PROBE), "load"))
    show("One session, 64 threads and 1,000 tasks", ("What", "Figure"), load.items())


QUICK = "--quick" in sys.argv

if __name__ == "__main__":
    main()
