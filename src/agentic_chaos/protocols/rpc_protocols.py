"""The protocols of calls that travel as JSON-RPC 2.0: MCP, and any other such service."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from agentic_chaos.protocols import json_data, mcp
from agentic_chaos.protocols.http import Request, Response, header
from agentic_chaos.protocols.json_data import Json, as_object, loads, objects, without
from agentic_chaos.protocols.protocol import CallProtocol
from agentic_chaos.protocols.sse import Event

Hints = Mapping[tuple[str, str], mcp.ToolHints]
"""By server and tool."""


class JsonRpcProtocol(CallProtocol):
    json: Json

    def data(self) -> Json:
        return without(self.json, "id")

    def arguments(self) -> Json:
        return as_object(self.json.get("params"))

    def result(self, response: Response) -> Any:
        answer = mcp.read_answer(response)
        return answer.get("error") or answer.get("result") if answer else super().result(response)

    def readdress(self, response: Response) -> Response:
        return mcp.readdress(response, self.json.get("id"))


class McpProtocol(JsonRpcProtocol):
    """MCP over HTTP."""

    errors_in_body = streams_end = True
    expects_json = True

    def __init__(
        self, request: Request, host: str, path: str, message: mcp.McpRequest, hints: Hints
    ) -> None:
        super().__init__(request, host, path, b"")
        self._message = message
        self._hints = hints.get((host + path, message.tool or ""), mcp.ToolHints())
        self.tool = message.tool
        self.housekeeping = message.housekeeping
        self.idempotent = self._hints.idempotent
        self.lists_tools = message.method == "tools/list"

    @property
    def operation(self) -> str:
        return f"mcp {self.tool or self._message.method}"

    @property
    def label(self) -> str:
        return self.operation

    @property
    def safe(self) -> bool:
        return self._message.method != "tools/call" or self._hints.read_only

    def data(self) -> Json:
        noise = ("_meta", "requestState", "requestId", "progressToken")
        params = without(as_object(self.json.get("params")), *noise)
        return without(self.json, "id", "params") | ({"params": params} if params else {})

    def arguments(self) -> Json:
        return self._message.arguments

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        return mcp.error(self.json, kind, message=message, retry_after=retry_after)

    def tool_error(self, text: str) -> Response:
        # Older clients tolerate `resultType`.
        content = [{"type": "text", "text": text}]
        result = {"resultType": "complete", "isError": True, "content": content}
        return mcp.reply(self.json, result=result)

    def succeeded(self, response: Response | None) -> bool:
        result = mcp.read_result(response) if response and response.status < 400 else None
        return result is not None and _is_success(result)

    def result(self, response: Response) -> Any:
        """A result that says several different things is a list of them."""
        result = super().result(response)
        said: list[Any] = []

        def note(value: Any) -> Any:
            said.append(value)
            return value

        _edit_in_place(as_object(result), note)
        return said[0] if len(said) == 1 else said or result

    def is_structured(self, response: Response) -> bool:
        return True

    def is_question(self, event: Event) -> bool:
        body = as_object(loads(event.data or ""))
        return "method" in body and "id" in body

    def truncate(self, response: Response) -> Response | None:
        def halved(answer: Json) -> str:
            text = json.dumps(answer)
            return text[: len(text) // 2]

        return mcp.rewrite_answer(response, halved)

    def edit_result(self, response: Response, edit: Callable[[Any], Any]) -> Response | None:
        """`edit` gets text parsed, where it is JSON. A result's copies stay in agreement."""

        def edited(answer: Json) -> str | None:
            result = as_object(answer.get("result"))
            if not _is_success(result):
                return None
            before = json.dumps(answer)
            _edit_in_place(result, edit)
            after = json.dumps(answer)
            return None if after == before else after

        return mcp.rewrite_answer(response, edited)

    def pad(self, response: Response, padding: str) -> Response | None:
        """Only text grows, since structured content must keep to its schema."""

        def padded(answer: Json) -> str | None:
            result = as_object(answer.get("result"))
            blocks = objects(result.get("content") or result.get("contents"))
            texts = [block for block in blocks if isinstance(block.get("text"), str)]
            if not (texts and _is_success(result)):
                return None
            text = Response(200, [("content-type", "text/plain")], texts[-1]["text"].encode())
            if (longer := CallProtocol.pad(self, text, padding)) is None:
                return None
            texts[-1]["text"] = longer.body.decode()
            return json.dumps(answer)

        return mcp.rewrite_answer(response, padded)

    def acknowledgement(self) -> Response | None:
        if self._message.method == "tasks/update":  # It would move a real task on.
            return mcp.reply(self.json, result={"resultType": "complete"})
        is_request = self._message.method and self._message.id is not None
        return Response(202, [], b"") if self.housekeeping and not is_request else None

    def rejection(self, listing: Response) -> Response | None:
        listed = as_object(mcp.read_result(listing))
        if self._message.method != "tools/call" or "tools" not in listed:
            return None
        tool = next((t for t in objects(listed["tools"]) if t.get("name") == self.tool), None)
        if tool is None:
            whole = not listed.get("nextCursor")
            return self.tool_error(f"Unknown tool: {self.tool}") if whole else None
        required = map(str, json_data.as_list(as_object(tool.get("inputSchema")).get("required")))
        missing = ", ".join(name for name in required if name not in self._message.arguments)
        return self.tool_error(f"Error: missing required arguments: {missing}") if missing else None


class McpStdioProtocol(McpProtocol):
    has_statuses = False
    transport_error = McpProtocol.error

    def client_skips(self, response: Response) -> bool:
        return not mcp.read_answer(response)


class McpSessionProtocol(CallProtocol):
    """The GET that listens to a session, the DELETE that ends it, or a GET of OAuth metadata."""

    housekeeping = True

    def acknowledgement(self) -> Response | None:
        if self._request.method == "DELETE":
            return Response(200, [], b"")
        listens = "text/event-stream" in (header(self._request.headers, "accept") or "").lower()
        return Response(405, [], b"") if listens else None


def rpc_protocol(
    request: Request, host: str, path: str, body: bytes, hints: Hints
) -> CallProtocol | None:
    """None for a request that has nothing to do with JSON-RPC."""
    if mcp.is_session_upkeep(request):
        return McpSessionProtocol(request, host, path, body)
    parsed = json_data.load_object(body) if b'"jsonrpc"' in body else None
    if parsed is None or parsed.get("jsonrpc") != "2.0":
        return None
    found = JsonRpcProtocol(request, host, path, body)
    if message := mcp.message(parsed):
        transport = McpStdioProtocol if request.url.startswith("stdio:") else McpProtocol
        found = transport(request, host, path, message, hints)
    found.json = parsed
    return found


def _is_success(result: Json) -> bool:
    # A task is durably created before its handle is returned.
    done = result.get("resultType", "complete") in ("complete", "task")
    return done and not result.get("isError")


def _edit_in_place(result: Json, edit: Callable[[Any], Any]) -> None:
    edits: dict[str, Any] = {}

    def edit_once(value: Any) -> Any:
        # An edit may be random, and each copy of a value must come out the same.
        key = json.dumps(value, sort_keys=True)
        if key not in edits:
            edits[key] = edit(json.loads(json.dumps(value)))
        return edits[key]

    structured = result.get("structuredContent")
    if isinstance(structured, dict) and list(structured) == ["result"]:
        # How servers wrap a value that is not an object. The text then holds the bare value.
        structured["result"] = edit_once(structured["result"])
    elif structured is not None:
        result["structuredContent"] = edit_once(structured)

    prompts = [as_object(turn.get("content")) for turn in objects(result.get("messages"))]
    for block in (*objects(result.get("content")), *objects(result.get("contents")), *prompts):
        text = block.get("text")
        if isinstance(text, str):
            value = loads(text)
            if value is None or json.dumps(text) in edits:
                value = text
            if (changed := edit_once(value)) != value:
                block["text"] = changed if isinstance(changed, str) else json.dumps(changed)
