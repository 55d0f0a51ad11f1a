"""Starting Dask is slow, so each test takes one cluster through several steps."""

import os
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import agentic_chaos
from agentic_chaos.process.processes import family_of
from agentic_chaos.trials.observer import Observer
from tests.support.launching import is_alive
from tests.support.running import KEY, TELLER, finish
from tests.support.waiting import wait_until

WORKER_KEY = "sk-canary-of-the-workers"
FAULTS = "server_error,error_body,output_truncated,unknown_tool,truncated_json,stall"
# It puts its key in its prompt and in its answer.
AGENT = (*TELLER, "pays", "lenient", "leaky")


def with_own_key(world, **changes):
    return {**world.environment, "OPENAI_API_KEY": WORKER_KEY, **changes}


def verdicts(document):
    findings = [
        [each[name] for name in ("kind", "schedule", "also")] for each in document["findings"]
    ]
    return findings, document["inconclusive"], document["trials"], document["verdict"]


def calls_with(key, world):
    return sum(key in str(request.headers) for request in world.model.requests)


def agents_under(worker):
    def is_agent(pid):
        with suppress(OSError):
            line = Path(f"/proc/{pid}/cmdline").read_bytes()
            return is_alive(pid) and b"-m\0dask" not in line and b"multiprocessing" not in line

    return list(filter(is_agent, family_of(worker.pid)))


@contextmanager
def wiretap(address):
    """Another address for the scheduler, and all that passes through it in both directions."""
    heard = bytearray()

    def copy(source, sink):
        whole = bytearray()
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                whole += chunk
                sink.sendall(chunk)
        heard.extend(whole)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Tap(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as far:
                back = threading.Thread(target=copy, args=(far, self.request))
                back.start()
                copy(self.request, far)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tap) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"tcp://127.0.0.1:{server.server_address[1]}", heard
        finally:
            server.shutdown()


class Killer(Observer):
    def __init__(self, kill):
        self.notes = []
        self._kill = kill
        self._ended = 0

    def note(self, text):
        self.notes.append(text)

    def ended(self, *, failed):
        self._ended += 1
        if self._ended == 6:
            self._kill()


def test_a_search_finds_what_it_finds_locally(world, cluster, monkeypatch):
    workers = cluster.add_workers(with_own_key(world), with_own_key(world))
    world.chaos("explore", "--live", "--faults", FAULTS, "--", *AGENT)
    local = world.saved(".agentic-chaos/explore.json")
    assert len(local["findings"]) > 2 and local["live_calls"] > 2

    with wiretap(cluster.address) as (address, heard):
        done = world.chaos(
            "explore", "--live", "--faults", FAULTS, "--cluster", address, "--", *AGENT
        )
    assert "Running on 2 workers." in done.stderr
    remote = world.saved(".agentic-chaos/explore.json")
    assert verdicts(remote) == verdicts(local)
    rows = [row for trial in remote["results"] for row in trial["timeline"]]
    assert {"user", "tool"} <= {
        remote["messages"][each]["role"] for row in rows for each in row.get("asked", ())
    }
    assert "canary" not in str(remote)
    assert calls_with(WORKER_KEY, world) == remote["live_calls"] > 0
    assert len(world.bank.ledger) == 2, "one for each clean run"
    assert b"Check account A1" in heard and b"canary" not in heard
    kept = (world.folder / ".agentic-chaos/recording.jsonl").read_text()
    assert "canary" not in kept and '"extras": 0' not in kept
    wait_until(lambda: not any(map(agents_under, workers)))

    for name, value in world.environment.items():
        monkeypatch.setenv(name, value)
    options = {"faults": FAULTS, "cluster": cluster.address, "out": world.folder / "out"}
    options["live"] = True
    spent = calls_with(WORKER_KEY, world)
    capped = agentic_chaos.explore(AGENT, max_live_calls=2, **options)
    assert calls_with(WORKER_KEY, world) - spent == capped.live_calls == 2

    killer = Killer(lambda: cluster.kill(workers[0]))
    spent = calls_with(WORKER_KEY, world)
    found = agentic_chaos.explore(AGENT, observer=killer, **options)
    assert verdicts(found.as_json()) == verdicts(local)
    assert calls_with(WORKER_KEY, world) - spent <= found.live_calls
    assert sum("is gone" in note for note in killer.notes) == 1

    def replace_the_last():
        cluster.kill(workers[1])
        keyless = {name: v for name, v in world.environment.items() if name != "OPENAI_API_KEY"}
        cluster.add_workers(keyless)

    killer = Killer(replace_the_last)
    found = agentic_chaos.explore(AGENT, observer=killer, **options)
    assert (found.exhausted, found.trials) == (True, local["trials"])
    assert any("OPENAI_API_KEY is not set on a worker" in note for note in killer.notes)


def test_trials_come_out_as_they_do_locally(world, cluster):
    workers = cluster.add_workers(with_own_key(world), with_own_key(world), nanny=True)
    options = "--trials 8 --inject server_error,unknown_tool --probability 0.4 --seed 3"
    options += " --contract max_retries:0 --save out.json"

    def outcomes(more=""):
        world.run(f"{options} {more}", *TELLER, "leaky")
        each = world.saved()["run"]["trials"]["each"]
        return [(one["outcome"], one["schedule"], one["calls"]) for one in each]

    local = outcomes()
    with wiretap(cluster.address) as (address, heard):
        assert outcomes(f"--cluster {address}") == local
    assert calls_with(WORKER_KEY, world) > 8 and b"canary" not in heard

    on_cluster = f"--trials 6 --at 0:outage --cluster {cluster.address}"
    done = world.run(on_cluster, *TELLER, "alerts")
    assert (done.returncode, world.bank.ledger) == (3, [])

    on_cluster = on_cluster.replace("outage", "overloaded --allow-writes /transfer")
    agent = world.script("""
        assert "PYTHONHASHSEED" not in os.environ
        if read() == 503:
            call("/transfer", {"account": "A1", "amount": 1})
            time.sleep(100)
    """)
    coordinator = world.start("run", *on_cluster.split(), "--", *agent)
    wait_until(lambda: world.bank.ledger)
    assert any(map(agents_under, workers))
    coordinator.send_signal(signal.SIGKILL)
    finish(coordinator)
    wait_until(lambda: not any(map(agents_under, workers)))

    world.bank.ledger.clear()
    coordinator = world.start("run", *on_cluster.split(), "--", *agent)
    wait_until(lambda: world.bank.ledger)
    cluster.kill(cluster.scheduler)
    done = finish(coordinator)
    assert (done.returncode, "Interrupted after 0 of 6" in done.stderr) == (3, True), done.stderr
    assert "Traceback" not in done.stderr


def refusal(done, world):
    assert (done.returncode, world.bank.ledger) == (2, []), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]


def test_an_unfit_cluster_is_named_before_any_write(world, cluster):
    def explore(*command):
        return refusal(world.chaos("explore", "--cluster", cluster.address, "--", *command), world)

    assert "has no workers" in explore(*TELLER, "pays")

    [worker] = cluster.add_workers(with_own_key(world, BANK_URL="nowhere"))
    (world.folder / "only-here").symlink_to(sys.executable)
    world.environment["PATH"] += os.pathsep + str(world.folder)
    said = explore("only-here", TELLER[1], "pays")
    assert "Worker tcp://127.0.0.1:" in said and "Command not found: 'only-here'" in said
    assert "cannot run the agent" in explore(*TELLER)
    done = world.run(f"--trials 2 --expect 1250 --cluster {cluster.address}", *TELLER)
    assert "A run with no fault fails" in refusal(done, world)
    assert "holds one" in explore(*TELLER, "pays", "--api-key", KEY)
    cluster.kill(worker)

    (cluster.folder / "sitecustomize.py").write_text(
        "import sys; sys.modules['agentic_chaos'] = None"
    )
    cluster.add_workers(with_own_key(world, PYTHONPATH=str(cluster.folder)))
    assert "lacks agentic-chaos" in explore(*TELLER, "pays")


def test_an_unreachable_scheduler_is_named(world):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        done = world.run(f"--trials 2 --cluster {address}", *TELLER, "pays")
    assert f"Cannot reach a Dask scheduler at '{address}'" in refusal(done, world)


def test_a_bad_address_is_named(world):
    done = world.run("--trials 2 --cluster 127.0.0.1", *TELLER, "pays")
    assert "missing port number" in refusal(done, world)


def test_a_missing_extra_is_named(world):
    program = (
        "import sys; sys.modules['distributed'] = None; import agentic_chaos.cli.main as m; m.app()"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "explore", "--cluster", "127.0.0.1:9", "--", *TELLER],
        cwd=world.folder,
        env=world.environment,
        capture_output=True,
        text=True,
    )
    assert "`cluster` extra" in refusal(done, world)
