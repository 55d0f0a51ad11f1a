import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from agentic_chaos.cli.main import app
from agentic_chaos.export.html import render_html
from tests.support.browser import find_browser, launched


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Stores a document as result.json in the working folder, and runs `report` on it."""
    monkeypatch.chdir(tmp_path)

    def report(document, *options):
        stored = document if isinstance(document, bytes) else json.dumps(document).encode()
        (tmp_path / "result.json").write_bytes(stored)
        return CliRunner().invoke(app, ["report", "result.json", *options], catch_exceptions=False)

    return report


# Playwright keeps an event loop running, which other modules' async tests must not meet.
@pytest.fixture(scope="module")
def browser(request):
    """Chromium, unless the module is parametrized with others."""
    name = getattr(request, "param", "chromium")
    pytest.importorskip("playwright")
    if find_browser(name) is None:
        pytest.skip(f"needs {name} on PATH")
    with launched(name) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs an error, opens a dialog or loads anything."""
    contexts, trouble = [], []

    def visit(path, fragment="", **settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.is_navigation_request() or trouble.append(sent.url))
        page.goto(path.resolve().as_uri() + fragment)
        page.trouble = trouble
        return page

    yield visit
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def show(visit, tmp_path):
    """Opens the page of an `explore.json` or a saved report."""

    def show(document, fragment="", **settings):
        path = tmp_path / "report.html"
        path.write_text(render_html(document), encoding="utf-8")
        return visit(path, fragment, **settings)

    return show


class _Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
            ExportTraceServiceRequest,
        )

        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.paths.append(self.path)
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        self.send_response(self.server.status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    """An OTLP/HTTP receiver with `.url`, `.paths` and `.spans`, which answers with `.status`."""
    pytest.importorskip("opentelemetry.exporter.otlp.proto.http")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Collector) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.paths, server.spans, server.status = [], [], 200
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
