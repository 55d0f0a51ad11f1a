"""On virtual time a Node program does what it would have done, only without the waiting."""

import json
import random

import pytest

from agentic_chaos.process.agent import Agent
from tests.support.launching import Scripted, launch

PRELUDE = """\
import { setTimeout as sleep } from "node:timers/promises";
const call = (path, timeout) => fetch(`http://127.0.0.1:8/${path}`, {
  signal: timeout && AbortSignal.timeout(timeout),
}).then((reply) => reply.status, (error) => error.cause?.code ?? error.name);
const began = performance.now();
const seconds = () => Math.round((performance.now() - began) / 1000);
"""


def run(folder, source, **mode):
    (folder / "agent.mjs").write_text(PRELUDE + source)
    agent = Agent(("node", "agent.mjs"), str(folder))
    ending = launch(agent, Scripted(), virtual_time=True, hasty=True, **mode)
    assert (ending.exit_code, ending.stopped) == (0, None), ending.stderr
    return ending


def about(seconds):
    return pytest.approx(seconds, abs=10)


def test_a_stall_ends_with_the_clients_own_timeout_on_every_clock(tmp_path):
    source = """
        const read = () => [Date.now() / 1e3, new Date() / 1e3, performance.now() / 1e3,
          process.hrtime()[0], Number(process.hrtime.bigint()) / 1e9, process.uptime()];
        const before = read();
        const ends = [await call("stall", 100_000), await call("stall")];
        console.log(JSON.stringify([ends, read().map((now, n) => now - before[n])]));
    """
    ending = run(tmp_path, source)
    assert json.loads(ending.stdout) == [
        ["TimeoutError", "UND_ERR_HEADERS_TIMEOUT"],
        [about(400)] * 6,
    ]
    assert ending.seconds - ending.real_seconds == about(400)


def test_a_backoff_is_skipped_but_no_sleep_before_a_fault_or_after_the_retry(tmp_path):
    source = """
        await call("ok"); await sleep(300);
        await call("limited"); await sleep(1_000_000); await call("ok");
        await sleep(300);
    """
    ending = run(tmp_path, source)
    assert ending.real_seconds > 0.6
    assert 990 < ending.seconds - ending.real_seconds < 1000.1


@pytest.mark.parametrize("seed", range(3))
def test_timers_fire_in_their_order_whichever_are_cleared(tmp_path, seed):
    rng = random.Random(seed)
    delays = rng.sample(range(1, 500), 60)
    cleared = rng.sample(delays, 20)
    source = f"""
        const fired = [];
        await call("ok");
        for (const delay of {delays}) {{
          const timer = setTimeout(() => fired.push([delay, seconds()]), delay * 5000);
          if (delay % 2) timer.unref();
          if ({cleared}.includes(delay)) clearTimeout(timer);
        }}
        await new Promise((done) => http.get("http://127.0.0.1:8/stall", {{ timeout: 3e6 }})
          .on("timeout", function () {{ this.destroy(); }}).on("error", done));
        console.log(JSON.stringify(fired));
        import http from "node:http";
    """
    expected = [[delay, about(5 * delay)] for delay in sorted({*delays} - {*cleared})]
    assert json.loads(run(tmp_path, source).stdout) == expected


@pytest.mark.parametrize(
    "work",
    [
        'promisify((await import("node:child_process")).exec)("sleep 0.3")',
        'promisify((await import("node:crypto")).pbkdf2)("a", "b", 300_000, 64, "sha512")',
        '(await import("node:fs/promises")).readFile(process.execPath)',
        'promisify((await import("node:zlib")).gzip)(Buffer.alloc(3e7))',
        'once(new Worker("setTimeout(() => {}, 300)", { eval: true }), "exit")',
        'once(fork("-e", ["setTimeout(() => process.send(1), 300)"]), "message")',
    ],
    ids=["a program", "the thread pool", "a file", "zlib", "a worker", "a forked child"],
)
def test_the_clock_waits_for_real_work(tmp_path, work):
    source = f"""
        import {{ fork }} from "node:child_process";
        import {{ once }} from "node:events";
        import {{ promisify }} from "node:util";
        import {{ Worker }} from "node:worker_threads";
        await call("limited");
        console.log(await Promise.race([{work}.then(() => "done"), sleep(60_000, "late")]));
    """
    assert run(tmp_path, source, sandbox="trial").stdout == "done\n"


def test_a_spinner_does_not_make_a_timeout_late(tmp_path):
    source = """
        const spinner = setInterval(() => process.stderr.write("."), 20);
        console.log(JSON.stringify([await call("stall"), seconds()]));
        clearInterval(spinner);
    """
    assert json.loads(run(tmp_path, source).stdout) == ["UND_ERR_HEADERS_TIMEOUT", about(300)]


@pytest.mark.parametrize(
    "start",
    [
        'spawn("node", [file, "child"], { stdio: "inherit", timeout: 30_000 }).on("exit", say)',
        'const worker = new Worker(file, { argv: ["child"] }).on("exit", say);'
        "setTimeout(() => worker.terminate(), 30_000)",
    ],
    ids=["a child", "a worker"],
)
def test_a_parents_timeout_follows_the_stall_of(tmp_path, start):
    source = f"""
        import {{ spawn }} from "node:child_process";
        import {{ Worker }} from "node:worker_threads";
        const [file, say] = [import.meta.filename, () => console.log(seconds())];
        if (process.argv[2]) await call("stall"); else {{ {start} }}
    """
    assert int(run(tmp_path, source).stdout) == about(30)


def test_a_parent_that_blocks_does_not_stop_the_clock(tmp_path):
    source = """
        import { execFileSync } from "node:child_process";
        if (process.argv[2]) await call("stall", 100_000);
        else console.log(execFileSync("node", [import.meta.filename, "child"]) + seconds());
    """
    assert int(run(tmp_path, source).stdout) == about(100)


def test_the_date_can_be_put_forward_and_is_still_a_date(tmp_path):
    source = """
        class Later extends Date {}
        const days = (new Later() - performance.timeOrigin) / 864e5;
        console.log(Math.round(days), new Date(0).toISOString(), new Later() instanceof Date,
          new Date().constructor === Date, Date.name, structuredClone(new Date(5)).getTime());
    """
    said = run(tmp_path, source, clock_ahead=400 * 86_400).stdout
    assert said == "400 1970-01-01T00:00:00.000Z true true Date 5\n"
