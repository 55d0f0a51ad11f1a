"""The `agentgauntlet` command."""

import argparse
from collections.abc import Sequence
from random import Random

from agentgauntlet.gauntlet import ProxyGauntlet, build_injectors
from agentgauntlet.scorecard import proxy_scorecard, say
from agentgauntlet.state import INJECTORS, State, weights
from agentic_chaos.chaos.faults.prompts import AMNESIA_STRATEGIES
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import printable
from agentic_chaos.support.version import __version__

UPSTREAM_SILENCE_SECONDS = 60


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(argv)
    try:
        _proxy(options)
    except UsageError as error:
        parser.exit(2, f"Error: {printable(str(error))}\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("agentgauntlet", description="How well do your agents fail?")
    parser.add_argument("--version", action="version", version=f"agentgauntlet {__version__}")
    proxy = parser.add_subparsers(dest="command", required=True).add_parser(
        "proxy",
        help="sabotage any agent that takes a base URL",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    option = proxy.add_argument
    option("--upstream", default="https://api.openai.com", metavar="URL", help="the real service")
    option("--port", type=int, default=8888, help="0 picks a free one")
    option("--host", default="127.0.0.1", help="the address to listen on")
    option("--probability", type=float, default=0.1, metavar="P", help="each injector's weight")
    option("--seed", type=int, metavar="N", help="repeats the same draws")
    option("--injectors", default=",".join(INJECTORS), metavar="A,B", help="those to use")
    option("--timeout-min", type=float, default=0, metavar="S", help="shortest simulated timeout")
    option("--timeout-max", type=float, default=30, metavar="S", help="longest simulated timeout")
    option("--amnesia-strategy", choices=AMNESIA_STRATEGIES, default="random", help="what goes")
    return parser


def _proxy(options: argparse.Namespace) -> None:
    from agentic_chaos.intercept.proxy import serve

    state = State()
    state.active = True
    state.rng = Random(options.seed)
    state.blast_radius = weights(options.probability, None, options.injectors)
    state.timeout_range = (options.timeout_min, options.timeout_max)
    state.amnesia_strategy = options.amnesia_strategy
    build_injectors(state)
    engine = ProxyGauntlet(state, options.seed, options.upstream).engine

    def announce(url: str) -> None:
        upstream = printable(engine.session.redactor.text(options.upstream))
        version = "" if options.upstream.rstrip("/").endswith("/v1") else "/v1"
        say(
            f"AgentGauntlet proxy listening on :{url.rpartition(':')[2]} -> {upstream}\n"
            "Set the variable for that provider:\n"
            f"  export OPENAI_BASE_URL={url}{version}\n"
            f"  export ANTHROPIC_BASE_URL={url}\n"
            f"  export GOOGLE_GEMINI_BASE_URL={url}"
        )

    serve(
        engine,
        options.upstream,
        options.host,
        options.port,
        announce,
        failure=_upstream_failure,
        silence_limit=UPSTREAM_SILENCE_SECONDS,
    )
    say(proxy_scorecard(engine))


def _upstream_failure(request: Request, reason: str) -> Response:
    error = {"message": reason, "type": "agentgauntlet_proxy_upstream_error", "code": 502}
    return json_response(502, {"error": error})
