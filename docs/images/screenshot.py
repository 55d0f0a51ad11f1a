"""Makes report.png from a real search of the demo's fragile agent.

Usage, from the repository's root: python -m docs.images.screenshot
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import agentic_chaos
from agentic_chaos.demo.setting import setting
from tests.support.browser import launched

IMAGE = Path(__file__).with_name("report.png").resolve()
FAULTS = (
    "latency,missing_usage,connection_drop,gateway_html,overloaded,server_error,"
    "timeout_after_commit,output_truncated,malformed_tool_args,unknown_tool,truncated_json,"
    "auth_error,context_length,outage,quota_exhausted"
)


def main():
    # The report shows the command, which should name no folder of this machine.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with TemporaryDirectory() as folder, setting("fragile", Path(folder)) as demo:
        os.chdir(folder)
        agentic_chaos.explore(["python", demo.source.name, *demo.command[2:]], faults=FAULTS)
        with launched() as browser:
            page = browser.new_page(viewport={"width": 1100, "height": 800})
            page.goto(Path(folder, ".agentic-chaos", "report.html").as_uri())
            folds = page.locator(".finding, .common details")
            folds.evaluate_all("(folds) => folds.forEach((each) => { each.open = false })")
            trial = page.locator("#trial").bounding_box()
            bottom = trial["y"] + trial["height"] + 20
            clip = {"x": 0, "y": 0, "width": 1100, "height": bottom}
            page.screenshot(path=IMAGE, full_page=True, clip=clip)


if __name__ == "__main__":
    main()
