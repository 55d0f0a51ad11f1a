"""The real frameworks and runtimes under test, each installed in an environment of its own.

`python -m tests.support.frameworks [NAME...]` installs them ahead of the tests.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from agentic_chaos.support.files import write_whole
from tests.support.environments import ROOT, environment
from tests.support.node import SDKS, node_project, path_in

EXAMPLES = ROOT / "examples" / "frameworks"

NO_TELEMETRY = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


class Framework(NamedTuple):
    name: str
    title: str
    environment: str
    requirements: tuple[str, ...]
    """The framework's own pinned package comes first."""
    example: str
    npm: bool = False
    node: str | None = None
    """The version of Node that it needs, if the machine's may be too old."""

    @property
    def version(self) -> str:
        return self.requirements[0].replace("==", "@").rpartition("@")[2]

    def install(self) -> Path:
        """Its interpreter, or for an npm package its project folder."""
        if self.npm:
            return node_project(self.environment, self.requirements, self.node)
        return environment(self.environment, *self.requirements)

    def command(self, example: str | None = None) -> list[str]:
        installed, script = self.install(), EXAMPLES / (example or self.example)
        if script.suffix == ".sh":
            return ["sh", str(script)]
        if self.npm:
            # Node looks for packages beside the script. Parallel tests may both be copying it.
            for each in EXAMPLES.rglob("*.mjs"):
                write_whole(installed / each.relative_to(EXAMPLES), each.read_text())
            return ["node", str(installed / script.relative_to(EXAMPLES))]
        return [str(installed), str(script)]

    def variables(self, model_url: str, bank_url: str) -> dict[str, str]:
        """The environment for `command`, pointed at the offline model and bank."""
        installed = self.install()
        python_path = f"{installed.parent}{os.pathsep}{os.environ['PATH']}"
        return {
            **os.environ,
            **NO_TELEMETRY,
            "PATH": path_in(installed) if self.npm else python_path,
            "OPENAI_BASE_URL": f"{model_url}/v1",
            "OPENAI_API_KEY": "offline",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": model_url,
            "AWS_ACCESS_KEY_ID": "offline",
            "AWS_SECRET_ACCESS_KEY": "offline",
            "AWS_REGION": "us-east-1",
            "BANK_URL": bank_url,
        }


_LITELLM = ("litellm==1.115.1", "requests")

FRAMEWORKS = {
    framework.name: framework
    for framework in (
        Framework(
            "langgraph",
            "LangGraph",
            "langgraph",
            ("langgraph==1.3.6", "langchain-openai==1.8.11", "langchain", "requests"),
            "langgraph_agent.py",
        ),
        Framework("crewai", "CrewAI", "crewai", ("crewai==1.15.44", "requests"), "crewai_agent.py"),
        Framework(
            "autogen",
            "AutoGen",
            "autogen",
            ("autogen-agentchat==0.7.5", "autogen-ext[openai]==0.7.5", "requests"),
            "autogen_agent.py",
        ),
        Framework(
            "openai_agents",
            "OpenAI Agents SDK",
            "openai-agents",
            ("openai-agents==0.30.0", "requests"),
            "openai_agents_agent.py",
        ),
        Framework(
            "pydantic_ai",
            "Pydantic AI",
            "pydantic-ai",
            ("pydantic-ai-slim[openai]==2.85.0", "requests"),
            "pydantic_ai_agent.py",
        ),
        Framework(
            "strands",
            "Strands on Bedrock",
            "strands",
            ("strands-agents==1.72.0", "requests"),
            "strands_agent.py",
        ),
        Framework("litellm_sync", "LiteLLM", "litellm", _LITELLM, "litellm_agent.py"),
        Framework("litellm_async", "LiteLLM async", "litellm", _LITELLM, "litellm_async_agent.py"),
        Framework("node", "Vercel ai", "node", SDKS, "vercel_ai_agent.mjs", npm=True),
        Framework("hermes", "Hermes Agent", "hermes", ("hermes-agent==0.19.0",), "hermes.sh"),
        Framework(
            "openclaw",
            "OpenClaw",
            "openclaw",
            ("openclaw@2026.9.6",),
            "openclaw.sh",
            npm=True,
            node="24",
        ),
    )
}

# The rest are whole runtimes, started from a shell script.
LIBRARIES = [each for each in FRAMEWORKS.values() if not each.example.endswith(".sh")]
PYTHON_LIBRARIES = [each for each in LIBRARIES if not each.npm]

_JS = (*SDKS, "langchain@1.6.16", "@langchain/core@1", "@langchain/openai@1.5.8", "express@5")
_JS += ("@openai/agents@0.20.0", "@modelcontextprotocol/sdk@1")
NODE_AGENTS = [
    Framework(name, title, "node-agents", _JS, example, npm=True)
    for name, title, example in (
        ("langchain_js", "LangChain.js", "langchain_js_agent.mjs"),
        ("openai_agents_js", "OpenAI Agents SDK", "openai_agents_js_agent.mjs"),
        ("express", "Express", "express_app.mjs"),
    )
]

if __name__ == "__main__":
    for name in sys.argv[1:] or FRAMEWORKS:
        print(name, FRAMEWORKS[name].install(), flush=True)
