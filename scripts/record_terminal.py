"""Makes docs/images/explore.svg, an animation of a real search of the tutorial's agent.

Usage, from the repository's root: python scripts/record_terminal.py
"""

import os
import pty
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from html import escape
from itertools import accumulate, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pyte

from agentic_chaos import mock

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples/tutorial"
IMAGE = ROOT / "docs/images/explore.svg"
COMMAND = "agentic-chaos explore -- python agent.py"

COLUMNS, ROWS = 116, 25
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 18, 12
FRAME_SECONDS, KEY_SECONDS, READING_SECONDS = 0.25, 0.03, 3.0
COLOURS = {
    "default": "#e6edf3",
    "red": "#ff7b72",
    "green": "#3fb950",
    "brown": "#d29922",
    "cyan": "#39c5cf",
}


@contextmanager
def shop():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    with subprocess.Popen([sys.executable, EXAMPLE / "shop.py", str(address[1])]) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(address):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            server.terminate()


def record():
    """What the command wrote to its terminal, as pairs of a time and bytes."""
    with TemporaryDirectory() as folder, mock.serve(EXAMPLE / "model.toml") as model, shop() as url:
        shutil.copy(EXAMPLE / "agent.py", folder)
        environment = {
            **model.environment,
            "SHOP_URL": url,
            "HOME": folder,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "TERM": "xterm-256color",
            "COLUMNS": str(COLUMNS),
        }
        ours, theirs = pty.openpty()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        writes = [(time.monotonic(), b"")]
        with subprocess.Popen(COMMAND.split(), cwd=folder, env=environment, **streams) as search:
            os.close(theirs)
            with suppress(OSError):  # Linux ends a terminal's output with EIO.
                while data := os.read(ours, 65_536):
                    writes.append((time.monotonic(), data))
    printed = b"".join(data for _, data in writes).decode()
    if search.returncode != 1 or folder in printed or str(ROOT) in printed:
        sys.exit(f"The search should fail, and name no folder of this machine:\n{printed}")
    return writes


def play(writes):
    """Each screen with its seconds. Time is real, but for a pause after each paragraph."""
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    for key in f"$ {COMMAND}":
        stream.feed(key.encode())
        yield rows_of(screen), KEY_SECONDS
    stream.feed(b"\r\n")
    shown_at = writes[0][0]
    for written_at, data in writes:
        if written_at - shown_at >= FRAME_SECONDS:
            yield rows_of(screen), written_at - shown_at
            shown_at = written_at
        for line in data.splitlines(keepends=True):
            if line == b"\r\n" and screen.cursor.x == 0:
                yield rows_of(screen), READING_SECONDS
            stream.feed(line)
    yield rows_of(screen), READING_SECONDS


def rows_of(screen):
    return tuple(markup([screen.buffer[y][x] for x in range(COLUMNS)]) for y in range(ROWS))


def markup(cells):
    spans, column = [], 0
    for (colour, bold), run in groupby(cells, lambda cell: (cell.fg, cell.bold)):
        text = "".join(cell.data for cell in run)
        if shown := text.rstrip():
            # A set length keeps the columns in line in any font.
            place = f'x="{column * CELL_WIDTH}" textLength="{len(shown) * CELL_WIDTH}"'
            style = f'fill="{COLOURS.get(colour, f"#{colour}")}"' + ' font-weight="bold"' * bold
            spans.append(f"<text {place} {style}>{escape(shown, quote=False)}</text>")
        column += len(text)
    return "".join(spans)


def animation(frames):
    """The screens lie in a strip that CSS steps through, since GitHub runs no script."""
    screens, seconds = zip(*frames, strict=True)
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    ids = {row: n for n, row in enumerate(dict.fromkeys(row for rows in screens for row in rows))}
    *starts, total = accumulate(seconds, initial=0)
    steps = (
        f"{start / total:.3%}{{transform:translateY({-n * height}px)}}"
        for n, start in enumerate(starts)
    )
    uses = (
        f'<use href="#r{ids[row]}" x="{MARGIN}" y="{n * height + MARGIN + (y + 1) * CELL_HEIGHT}"/>'
        for n, rows in enumerate(screens)
        for y, row in enumerate(rows)
        if row
    )
    # Readers who have turned animation off get the last screen.
    return f"""<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" \
viewBox="0 0 {width} {height}">
<title>{COMMAND}</title>
<style>
text{{font:13px ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;white-space:pre}}
text[font-weight]{{font-weight:bold}}
#strip{{transform:translateY({(1 - len(screens)) * height}px)}}
#strip{{animation:play {total:.2f}s step-end infinite}}
@media (prefers-reduced-motion){{#strip{{animation:none}}}}
@keyframes play{{{"".join(steps)}}}
</style>
<rect width="100%" height="100%" rx="6" fill="#0d1117"/>
<defs>{"".join(f'<g id="r{n}">{row}</g>' for row, n in ids.items())}</defs>
<g id="strip">{"".join(uses)}</g>
</svg>
"""


if __name__ == "__main__":
    IMAGE.write_text(animation(play(record())), encoding="utf-8")
