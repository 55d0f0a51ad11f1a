"""Node agents of each shape, searched with no flag."""

import pytest

from tests.shapes.helpers import explore, findings, free_port, passed
from tests.zoo.catalogue import BUGS, with_bug
from tests.zoo.habitat import PAYMENT, search

KIT = """\
export async function ask(messages, tools) {
  const body = JSON.stringify({ model: "m", messages, tools });
  const url = `${process.env.OPENAI_BASE_URL}/chat/completions`;
  const response = await fetch(url, { method: "POST", body, signal: AbortSignal.timeout(20_000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return (await response.json()).choices[0].message;
}
export const say = async (content) => (await ask([{ role: "user", content }])).content;
export const twice = (action) => action().catch(action);
export const pay = (key) => fetch(`${process.env.BANK_URL}/transfer`, {
  method: "POST", headers: { "idempotency-key": key }, body: '{"account": "A1", "amount": 100}',
}).then((response) => response.json());
"""


def write(world, **sources):
    (world.folder / "kit.mjs").write_text(KIT)
    for name, source in sources.items():
        imports = 'import { ask, pay, say, twice } from "./kit.mjs"; import fs from "node:fs";'
        (world.folder / f"{name}.mjs").write_text(imports + source)


@pytest.mark.parametrize("name", ["no_key", "no_tool_timeout"])
def test_a_ported_bug_is_named(name, tmp_path):
    found, ledger = search(with_bug(name, "fetch", node=True), tmp_path, faults=BUGS[name].faults)

    # Node's fetch gives up by itself after five minutes.
    kind = BUGS[name].kind.replace("hang", "slow_recovery")
    told = {(each.kind, each.where.partition(":")[0], each.confirmed) for each in found.findings}
    assert told == {(kind, "node/teller.mjs", True)}
    assert (found.inconclusive, ledger) == ((), [PAYMENT])


@pytest.mark.parametrize("level", ["confined", "none"])
def test_lower_levels_need_no_flag_and_stop_at_what_they_cannot_contain(world, level):
    world.environment["AGENTIC_CHAOS_SANDBOX"] = level
    write(
        world,
        sound="await twice(() => pay('k')); console.log('paid');",
        writer="await say('Hi'); await fs.promises.appendFile('notes.txt', 'one');",
        fallback="""const { exec } = await import("node:child_process");
            await say("Hi").catch(() => fs.writeFileSync("first.txt", ""));
            await say("Bye").catch(() => new Promise((done) => exec("touch second.txt", done)));""",
    )
    assert passed(explore(world, "connection_drop", "--", "node", "sound.mjs"))
    assert len(world.bank.ledger) == 1
    assert "notes.txt" in explore(world, "connection_drop", "--", "node", "writer.mjs")["reason"]
    first, second = explore(world, "connection_drop", "--", "node", "fallback.mjs")["inconclusive"]
    assert "first.txt" in first["reason"] and "second.txt" in second["reason"]
    assert [each.name for each in world.folder.glob("*.txt")] == ["notes.txt"]


EXPRESS = """import express from "express";
    const app = express().get("/", async (_, response) => response.send(await ANSWER));"""
FASTIFY = 'import fastify from "fastify"; const app = fastify().get("/", () => ANSWER);'
HANDLED = 'app.setErrorHandler((_, __, reply) => { reply.code(502).send("It failed."); });'


@pytest.mark.parametrize(
    ("app", "answer", "expected"),
    [
        (EXPRESS, "say('Hi')", [("crash", "kit.mjs:5")]),
        (EXPRESS, "twice(() => say('Hi'))", []),
        (FASTIFY, "say('Hi')", [("crash", "kit.mjs:5")]),
        (FASTIFY + HANDLED, "say('Hi')", [("gave_up", "kit.mjs:4")]),
    ],
    ids=["Express", "Express that retries", "Fastify", "Fastify that handles errors"],
)
def test_a_route(world, app, answer, expected):
    port = free_port()
    service = app.replace("ANSWER", answer) + f"app.listen({{ port: {port} }});"
    client = f"""const options = {{ signal: AbortSignal.timeout(25_000) }};
        console.log(await (await fetch("http://localhost:{port}", options)).text());"""
    write(world, service=service, client=client)
    faults = "server_error" if expected else "server_error,stall"

    result = explore(world, faults, "--serve", "node service.mjs", "--", "node", "client.mjs")

    assert (findings(result), result["inconclusive"]) == (expected, []), result["said"]


def test_a_failed_test_is_no_pass(world):
    test = """import test from "node:test"; import assert from "node:assert";
        test("it answers", async () => assert(await say("Hi")));"""
    write(world, suite=test)
    result = explore(world, "empty_reply", "--", "node", "--test", "suite.mjs")
    assert (result["verdict"], len(result["inconclusive"])) == ("inconclusive", 1)


def test_a_chat_gets_its_input(world):
    chat = """import { createInterface } from "node:readline";
        for await (const line of createInterface(process.stdin)) {
          console.log(await say(line).catch(() => line === "one" ? "" : say(line)));
        }"""
    write(world, chat=chat)
    result = explore(world, "server_error", "--", "node", "chat.mjs", input="one\ntwo\n")
    assert [(f["schedule"], f["also"]) for f in result["findings"]] == [("0:server_error", [])]


@pytest.mark.parametrize(
    ("runs", "kinds"), [("calls", ["duplicate_side_effect"]), ("calls.slice(0, 1)", [])]
)
def test_a_tool_with_no_http_is_judged_by_its_state(world, runs, kinds):
    clerk = f"""
        const tools = [{{ type: "function", function: {{ name: "refund", parameters: {{}} }} }}];
        const messages = [{{ role: "user", content: "Refund it." }}];
        messages.push(await ask(messages, tools));
        const calls = messages[1].tool_calls;
        for (const _ of {runs}) fs.appendFileSync("refunds.txt", "refunded 100\\n");
        const result = ({{ id }}) => ({{ role: "tool", tool_call_id: id, content: "ok" }});
        messages.push(...calls.map(result));
        console.log((await ask(messages, tools)).content);"""
    write(world, clerk=clerk)
    result = explore(world, "duplicate_tool_call", "--", "node", "clerk.mjs")
    assert ([kind for kind, _ in findings(result)], result["inconclusive"]) == (kinds, [])
    assert (world.folder / "refunds.txt").read_text() == "refunded 100\n"


@pytest.mark.parametrize(
    ("key", "kinds"), [("crypto.randomUUID()", ["duplicate_side_effect"]), ("'order-7'", [])]
)
def test_it_is_killed_and_resumed(world, key, kinds):
    payer = f"""await say("Pay");
        if (!fs.existsSync("paid")) await pay({key});
        fs.writeFileSync("paid", "");
        console.log(await say("Done?"));"""
    write(world, payer=payer)
    words = "--resume", "node payer.mjs", "--", "node", "payer.mjs"
    result = explore(world, "cancel,kill_after_commit", *words)
    assert ([kind for kind, _ in findings(result)], result["inconclusive"]) == (kinds, [])
    assert len(world.bank.ledger) == 1


MCP_SERVER = """
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
const server = new McpServer({ name: "bank", version: "1" });
server.registerTool("transfer", {}, async () => (
  { content: [{ type: "text", text: JSON.stringify(await pay(crypto.randomUUID())) }] }));
await server.connect(new StdioServerTransport());"""
MCP_CLIENT = """
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
const client = new Client({ name: "agent", version: "1" });
const server = { command: "node", args: ["bank.mjs"], env: process.env };
await client.connect(new StdioClientTransport(server));
await twice(() => client.callTool({ name: "transfer", arguments: {} }));
await client.close();
console.log("paid");"""


@pytest.mark.parametrize("level", ["private", "none"])
def test_an_mcp_server_needs_no_wrapper(world, level):
    world.environment["AGENTIC_CHAOS_SANDBOX"] = level
    write(world, bank=MCP_SERVER, agent=MCP_CLIENT)

    result = explore(world, "timeout_after_commit", "--", "node", "agent.mjs")

    assert findings(result) == [("duplicate_side_effect", "agent.mjs:7")], result["said"]
    assert [call["url"] for call in result["calls"]] == ["stdio://bank"]
    assert len(world.bank.ledger) == 1


def test_run_holds_a_repeated_payment_back(world):
    write(world, agent="await twice(() => pay(crypto.randomUUID()));")
    done = world.run("--at 0:truncated_json", "node", "agent.mjs")
    assert (done.returncode, len(world.bank.ledger)) == (1, 1)
    assert "duplicate_side_effect" in done.stdout + done.stderr
