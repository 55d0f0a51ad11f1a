"""At the private level, every connection comes to us."""

import ssl

import certifi
import pytest
import trustme

from tests.sandbox import servers

PAY = 'ask(); sh("curl -sSf --retry 1 --retry-all-errors -m 1 {} -d n=1 $BANK/pay")'


@pytest.fixture
def bank(project):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(project.folder / "ca.pem")
    with servers.Web(tls) as server:
        project.environment |= {"BANK": server.url, "SSL_CERT_FILE": str(project.folder / "ca.pem")}
        yield server


def test_a_payment_that_curl_retries_over_https_is_a_duplicate(project, bank):
    code, said = project.explore(PAY.format(""), faults="timeout_after_commit")

    assert [each["kind"] for each in project.result["findings"]] == ["duplicate_side_effect"], said
    assert (code, bank.seen) == (1, ["POST /pay"])
    assert not [path for path in project.top.rglob("*.pem") if "PRIVATE" in path.read_text()]


def test_node_needs_no_flag(project, bank):
    script = (
        "fetch(process.env.BANK + '/pay', {method: 'POST'}).then(r => r.text()).then(console.log)"
    )
    project.environment["NODE_EXTRA_CA_CERTS"] = project.environment["SSL_CERT_FILE"]

    code, said = project.explore("", faults="connection_drop", command=["node", "-e", script])

    assert (code, bank.seen) == (1, ["POST /pay"]), said
    assert [each["kind"] for each in project.result["findings"]] == ["crash"]


def test_the_real_services_certificate_is_still_verified(project, bank):
    del project.environment["SSL_CERT_FILE"]

    code, said = project.explore(PAY.format(""))

    assert (code, bank.seen) == (3, []) and "CERTIFICATE_VERIFY_FAILED" in said


def test_a_client_that_rejects_our_certificate_is_named(project, bank):
    code, said = project.explore(PAY.format("--cacert ca.pem --capath /none"))

    assert code == 3 and "curl rejected our certificate for localhost" in said


def test_a_recorded_host_resolves_in_trials_though_it_is_gone(project):
    project.environment["BANK"] = project.web.url
    project.explore(PAY.format(""), faults="latency")
    recording, host = project.folder / ".agentic-chaos/recording.jsonl", "http://bank.invalid"
    recording.write_text(recording.read_text().replace(project.web.url + "/pay", host + "/pay"))
    project.environment["BANK"] = host

    code, said = project.cli("replay", "1:server_error")

    assert (code, project.web.seen) == (0, ["POST /pay"]), said


@pytest.mark.parametrize("level", ["private", "confined"])
def test_a_server_that_speaks_first_works_in_the_clean_run_and_is_named(project, level):
    with servers.greeter() as server:
        talk = f"s = socket.create_connection({server.server_address}); s.recv(9); s.send(b'hi\\n')"
        code, said = project.explore(f"import socket; ask(); {talk}; s.recv(9)", level=level)

    assert (code, server.seen) == (3, [b"hi\n"])
    assert "socket {}:{}".format(*server.server_address) in said


def test_parallel_trials_may_serve_and_call_one_port(project):
    source = """
        import socket, time
        server = socket.create_server(("127.0.0.1", 28451))
        ask(); time.sleep(0.1)
        socket.create_connection(("127.0.0.1", 28451)).send(b"own")
        print(server.accept()[0].recv(3))
    """

    code, said = project.explore(source, "--jobs", "2")

    assert code == 0, said


@pytest.mark.parametrize("level", ["private", "confined", "none"])
@pytest.mark.parametrize(
    "read",
    [
        "urllib.request.urlopen(URL)",
        "import requests; requests.get(URL)",
        "import httpx, uvloop; uvloop.run(httpx.AsyncClient().get(URL))",
        "import aiohttp, asyncio\nasync def get():\n async with aiohttp.request('GET', URL): pass\n"
        "asyncio.run(get())",
    ],
)
def test_a_read_that_the_recording_lacks_goes_out_once(project, read, level):
    source = f"URL = WEB + '/status'; ask(lambda: exec({read!r}, globals()))"

    code, said = project.explore(source, faults="server_error", level=level)

    assert (code, project.web.seen) == (0, ["GET /status"]), said


def test_the_agents_own_proxy_and_authority_are_honoured(project, bank):
    project.environment["CURL_CA_BUNDLE"] = project.environment["SSL_CERT_FILE"]
    project.environment["SSL_CERT_FILE"] = certifi.where()

    project.explore(PAY.format("") + "; sh('curl -x $WEB http://shop.invalid/a')", faults="latency")

    assert (bank.seen, project.web.seen) == (["POST /pay"], ["GET http://shop.invalid/a"])


def test_a_client_that_connects_early_is_still_recorded(project):
    source = """
        import socket, time
        with socket.create_connection(("127.0.0.1", int(WEB.rpartition(":")[2]))) as early:
            time.sleep(1.1); early.send(b"GET /late HTTP/1.1\\r\\nHost: " + WEB[7:].encode())
            early.send(b"\\r\\n\\r\\n"); early.recv(999)
    """

    project.explore(source, "--max-trials", "1", faults="latency")

    assert [call["label"] for call in project.result["calls"]] == ["GET /late"]
