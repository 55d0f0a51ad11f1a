"""How the HTML report copes with a large search.

The peers are the least that any report must do: Python parsing the same `explore.json`, and the
browser opening a bare table with one row for each trial.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import show
from tests.support.browser import launched
from tests.support.explorations import large_exploration

_PEAK = (
    "import atexit, resource; "
    "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))\n"
)
_PARSE = "import json, sys; json.load(open(sys.argv[1]))"
_REPORT = "from agentic_chaos.cli.main import app; app()"
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_CLICK = f"""async (selector) => {{
    const started = performance.now();
    document.querySelector(selector).click();
    await {_PAINTED};
    return performance.now() - started;
}}"""


def process(code, *arguments):
    """Seconds and peak MB."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _PEAK + code, *map(str, arguments)]
    peak = int(subprocess.run(command, check=True, capture_output=True).stdout)
    return time.perf_counter() - started, peak / (2**20 if sys.platform == "darwin" else 2**10)


def opening(page, path):
    page.goto(path.as_uri())
    return page.evaluate(f"{_PAINTED}.then(() => performance.now())")


def compared(name, ours, peer, unit, peer_name):
    return name, f"{ours:,.1f} {unit}", f"{peer:,.1f} {unit} ({peer_name})", f"{ours / peer:.2f}"


def measure(trials, folder, browser):
    document = large_exploration(trials)
    stored, html, table = (folder / name for name in ("explore.json", "report.html", "table.html"))
    stored.write_text(json.dumps(document))
    cells = ("<tr><td>{schedule}<td>{outcome}<td>{stdout}".format(**t) for t in document["results"])
    table.write_text(f"<table>{''.join(cells)}</table>")
    seconds, peak = process(_REPORT, "report", stored, "--html", html)
    peer_seconds, peer_peak = process(_PARSE, stored)
    sizes = (path.stat().st_size / 2**20 for path in (html, stored))
    page = browser.new_page()
    bare = min(opening(page, table) for _ in range(3))
    ours = min(opening(page, html) for _ in range(3))
    yield compared("report --html", seconds, peer_seconds, "s", "json.load")
    yield compared("its peak memory", peak, peer_peak, "MB", "json.load")
    yield compared("file size", *sizes, "MB", "explore.json")
    yield compared("open in Chromium", ours, bare, "ms", "bare table")
    yield "choose a cell", f"{page.evaluate(_CLICK, '#grid button'):.0f} ms", "", ""
    page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    # 4,020 is an exhaustive search of 201 calls.
    sizes = (1_000,) if parser.parse_args().quick else (1_000, 4_020, 10_000)
    with tempfile.TemporaryDirectory() as folder, launched() as browser:
        rows = [(f"{n:,}", *row) for n in sizes for row in measure(n, Path(folder), browser)]
    show("The HTML report", ("Trials", "What", "Ours", "Peer", "Ours / peer"), rows)


if __name__ == "__main__":
    main()
