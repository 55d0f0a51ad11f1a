"""Every wait here is far longer than the tests' patience, so a missed jump fails the test."""

import threading

import pytest

from tests.support.launching import STALL_SECONDS, Scripted, agent_in, launch
from tests.support.raw_server import RawServer, reply

PRELUDE = """
import os, queue, signal, subprocess, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from calls import acall, call
def stalled():
    thread = threading.Thread(target=call, args=["stall"], daemon=True)
    thread.start()
    return thread
"""
DONE = "\ncall('done'); os._exit(0)"


def trial(folder, source, handler=None, **mode):
    return launch(agent_in(folder, PRELUDE + source), handler, virtual_time=True, **mode)


def in_asyncio(body, run="asyncio.run"):
    return f"import asyncio\nasync def main():\n    {body}\ntry: {run}(main())\nexcept (TimeoutError, asyncio.TimeoutError): pass"  # noqa: E501


GUARDS = {
    "socket timeout": "try: call('stall', timeout=200)\nexcept OSError: pass",
    "wait_for": in_asyncio("await asyncio.wait_for(acall('stall'), 200)"),
    "uvloop": "import uvloop\n"
    + in_asyncio("await asyncio.wait_for(acall('stall'), 200)", "uvloop.run"),
    "anyio": "import anyio\n" + in_asyncio("with anyio.fail_after(200): await acall('stall')"),
    "to_thread": in_asyncio(
        "await asyncio.wait([asyncio.create_task(asyncio.to_thread(call, 'stall'))], timeout=200)"
        "; call('done'); os._exit(0)"
    ),
    "future": "try: ThreadPoolExecutor().submit(call, 'stall').result(200)\nexcept Exception: pass",
    "join": "stalled().join(200)",
    "event": "stalled(); threading.Event().wait(200)",
    "queue": "stalled()\ntry: queue.Queue().get(timeout=200)\nexcept queue.Empty: pass",
    "simple queue": "stalled()\ntry: queue.SimpleQueue().get(timeout=200)\nexcept Exception: pass",
    "timer": "threading.Timer(200, lambda: (call('done'), os._exit(0))).start(); call('stall')",
    "alarm": "signal.signal(signal.SIGALRM, lambda *_: 1 / 0); signal.alarm(200)\n"
    "try: call('stall')\nexcept ZeroDivisionError: pass",
    "watchdog on the clock": "stalled(); end = time.time() + 200\n"
    "while time.time() < end: time.sleep(0.5)",
    "watchdog that counts": "stalled()\nfor _ in range(400): time.sleep(0.5)",
    "datetime": "from datetime import datetime, timedelta\n"
    "stalled(); end = datetime.now() + timedelta(seconds=200)\n"
    "while datetime.now() < end: time.sleep(1)",
}


@pytest.mark.parametrize("guard", GUARDS)
def test_a_guard_around_a_stalled_call_acts_at_its_own_deadline(tmp_path, guard):
    handler = Scripted()
    ending = trial(tmp_path, GUARDS[guard] + DONE, handler)
    assert (ending.stopped, ending.exit_code, ending.stderr) == (None, 0, "")
    assert 195 < handler.times[-1] - handler.times[0] < 210


UNGUARDED = {
    "plain": "call('stall')",
    "async": in_asyncio("await acall('stall')"),
    "joined": "stalled().join()",
    "at exit": "threading.Thread(target=call, args=['stall']).start()",
    "idle pool": "pool = ThreadPoolExecutor(); pool.submit(int).result(); call('stall')",
    "behind a lock": "lock = threading.Lock(); lock.acquire(); stalled()\nwith lock: pass",
    "thread heartbeat": "def beat():\n    while True: time.sleep(0.01)\n"
    "threading.Thread(target=beat, daemon=True).start(); call('stall')",
    "task heartbeat": in_asyncio(
        "task = asyncio.create_task(acall('stall'))\n    while True: await asyncio.sleep(0.01)"
    ),
    "idle server child": "child = subprocess.Popen(['cat'], stdin=subprocess.PIPE); call('stall')",
}


@pytest.mark.parametrize("shape", UNGUARDED)
def test_an_unguarded_stall_runs_its_course(tmp_path, shape):
    ending = trial(tmp_path, UNGUARDED[shape])
    assert ending.stopped == "hang"
    assert STALL_SECONDS < ending.seconds < STALL_SECONDS + 100


BACKOFFS = {
    "same thread": "call('limited'); time.sleep(300)",
    "same task": in_asyncio("await acall('limited'); await asyncio.sleep(300)"),
    "parent task": in_asyncio(
        "await asyncio.create_task(acall('limited')); await asyncio.sleep(300)"
    ),
    "outside the loop": in_asyncio("await acall('limited')") + "\ntime.sleep(300)",
    "pool's caller": "ThreadPoolExecutor().submit(call, 'limited').result(); time.sleep(300)",
    "task of a thread": in_asyncio(
        "await asyncio.to_thread(call, 'limited'); await asyncio.sleep(300)"
    ),
}


@pytest.mark.parametrize("shape", BACKOFFS)
def test_a_backoff_is_skipped_and_counted(tmp_path, shape):
    handler = Scripted()
    trial(tmp_path, BACKOFFS[shape] + DONE, handler)
    assert 300 <= handler.times[1] - handler.times[0] < 310


@pytest.mark.parametrize(
    "source",
    [
        "call('fine'); time.sleep(0.2)",
        "call('limited'); call('fine'); time.sleep(0.2)",
        "call('limited'); t = threading.Thread(target=time.sleep, args=[0.2]); t.start(); t.join()",
    ],
)
def test_other_sleeps_are_real(tmp_path, source):
    ending = trial(tmp_path, source)
    assert ending.exit_code == 0
    assert ending.seconds == ending.real_seconds > 0.2


@pytest.mark.parametrize(
    "work",
    [
        "sum(range(10_000_000))",
        "subprocess.run(['sleep', '0.3'])",
        "p = subprocess.Popen(['sleep', '0.3'])\n    while p.poll() is None: time.sleep(.01)",
        "p = __import__('multiprocessing').get_context('forkserver').Process(target=os.system, "
        "args=['sleep 0.3']); p.start(); p.join()",
        "__import__('urllib.request').request.urlopen(os.environ['SLOW']).read()",
    ],
    ids=["computing", "a program", "a polled program", "a fork server's child", "a real call"],
)
def test_the_clock_waits_for_real_work(tmp_path, monkeypatch, work):
    release = threading.Event()
    with RawServer(release, reply()) as server:
        monkeypatch.setenv("SLOW", f"{server.url}/real")
        threading.Timer(1, release.set).start()
        source = f"""
def work():
    began = time.monotonic()
    {work}
    print(time.monotonic() - began)
if __name__ == '__main__':
    threading.Thread(target=work).start()
    call('limited'); time.sleep(300)
"""
        ending = trial(tmp_path, source)
    assert float(ending.stdout) < 30
    assert ending.seconds > 300


def test_a_sleeper_from_before_a_jump_does_not_oversleep(tmp_path):
    source = "t = threading.Timer(300.2, print, ['rang']); t.start(); call('limited')\n"
    assert trial(tmp_path, source + "time.sleep(300); call('fine')").stdout == "rang\n"


def test_every_clock_moves_together_and_still_acts_like_a_builtin(tmp_path):
    source = """
import copy, datetime, pickle
class Clocks:
    wall, steady, fine, wall_ns = time.time, time.monotonic, time.perf_counter, time.time_ns
def read(c=Clocks()):
    now = datetime.datetime.now(datetime.timezone.utc)
    return c.wall(), c.steady(), c.fine(), c.wall_ns() / 1e9, now.timestamp()
before = read(); call('limited'); time.sleep(1000)
print({round(b - a, -2) for a, b in zip(before, read())})
print(copy.deepcopy(time.time)() < pickle.loads(pickle.dumps(time.time))() + 1)
"""
    assert trial(tmp_path, source).stdout == "{1000.0}\nTrue\n"


def test_a_helper_process_stays_on_the_real_clock_with_a_short_stall(tmp_path):
    helper = "from calls import call; call('stall')"
    ending = trial(tmp_path, f"subprocess.run([sys.executable, '-c', {helper!r}])", real_stall=0.1)
    assert ending.stopped == "hang"
    assert ending.seconds == ending.real_seconds


def test_a_guard_that_we_cannot_see_into_gets_its_real_time(tmp_path):
    source = "stalled(); lock = threading.Lock(); lock.acquire(); lock.acquire(timeout=0.3)"
    ending = trial(tmp_path, source + DONE)
    assert (ending.stopped, ending.seconds) == (None, ending.real_seconds)


def test_a_thread_stuck_where_we_cannot_see_holds_the_clock_only_so_long(tmp_path):
    ending = trial(tmp_path, "stalled(); os.read(os.pipe()[0], 1)", real_stall=0.2)
    assert ending.stopped == "hang"
    assert ending.seconds > STALL_SECONDS


def test_green_threads_put_the_process_back_on_the_real_clock(tmp_path):
    (tmp_path / "eventlet.py").touch()
    ending = trial(tmp_path, "import eventlet; call('stall')", real_stall=0.1)
    assert (ending.stopped, ending.seconds) == ("hang", ending.real_seconds)
