"""A service whose client hangs up, and one that is killed while its database lives on."""

import signal

import pytest

from tests.sandbox.servers import postgres_service
from tests.shapes.helpers import CLIENT, SERVE, explore, findings, free_port, passed, write

TOOL_LOOP = """
import asyncio, fastapi, httpx, uvicorn
app, saved = fastapi.FastAPI(), []
MODEL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
TOOLS = [{"type": "function", "function": {"name": "get_balance", "parameters": {}}}]
async def turn(history):
    history.append({"role": "user", "content": "How much is in A1?"})
    async with httpx.AsyncClient() as web:
        while True:
            question = {"model": "m", "messages": history, "tools": TOOLS}
            reply = await web.post(MODEL, json=question)
            history.append(message := reply.raise_for_status().json()["choices"][0]["message"])
            if not message.get("tool_calls"):
                break
            found = await web.get(os.environ["BANK_URL"] + "/balance?account=A1")
            call = message["tool_calls"][0]["id"]
            history.append({"role": "tool", "tool_call_id": call, "content": found.text})
    saved[:] = history
    yield message["content"]
app.get("/")(lambda: fastapi.responses.StreamingResponse(turn(HISTORY)))
uvicorn.run(app, port=PORT)
"""
TWO_TURNS = """
for _ in range(2):
    try:
        print(get())
    except KeyboardInterrupt:
        print("Stopped.")
"""


def test_a_client_hangs_up_during_a_tool_and_sends_another_turn(world):
    write(world, TOOL_LOOP.replace("HISTORY", "saved"), TWO_TURNS)
    result = explore(world, "cancel", *SERVE, *CLIENT)
    assert [(f["kind"], f["also"]) for f in result["findings"]] == [("invalid_history", [])]
    write(world, TOOL_LOOP.replace("HISTORY", "saved.copy()"), TWO_TURNS)
    assert passed(explore(world, "cancel", *SERVE, *CLIENT))


PAYER = """
import psycopg, uuid
database = psycopg.connect("host=127.0.0.1 port={port} user=test dbname=postgres", autocommit=True)
def answer():
    said, key = surely(), str(uuid.uuid4())
    database.execute("create table if not exists orders (id int primary key, key text)")
    database.execute("insert into orders values (1, %s) on conflict do nothing", [key])
    if {lasting}:
        [key] = database.execute("select key from orders").fetchone()
    order, url = b'{{"account": "A1", "amount": 5}}', os.environ["BANK_URL"] + "/transfer"
    urllib.request.urlopen(urllib.request.Request(url, order, {{"Idempotency-Key": key}}))
    database.execute("drop table orders")
    return 200, said
serve(answer).serve_forever()
"""


@pytest.mark.parametrize("lasting", [False, True])
def test_a_killed_service_starts_again_beside_its_database(world, lasting):
    with postgres_service(port := free_port()) as database:
        write(world, PAYER.format(port=port, lasting=lasting))
        words = "--serve", database, *SERVE, "--resume", "python client.py", *CLIENT
        result = explore(world, "kill,kill_after_commit", *words)
    assert result["trials"] == 3 and len(world.bank.ledger) == 1, result["said"]
    if lasting:
        assert passed(result)
    else:
        assert findings(result) == [("duplicate_side_effect", "service.py:11")], result["said"]


def test_a_service_that_is_killed_as_it_starts_is_resumed_too(world):
    write(world, "greeting = ask()\nserve(lambda: (200, greeting)).serve_forever()")
    assert passed(explore(world, "kill,cancel", *SERVE, "--resume", "python client.py", *CLIENT))


def test_run_resumes_too_and_shows_both_lives(world):
    write(world, client="print('Asking'); print(ask())")
    done = world.chaos("run", "--at", "0:kill", "--resume", "python -u client.py", *CLIENT)
    assert done.returncode == 0 and "killed" in done.stderr and "Hello" in done.stdout, done.stderr
    refused = world.chaos("run", "--at", "0:kill", *CLIENT)
    assert refused.returncode == 2 and "--resume CMD" in refused.stderr


@pytest.mark.parametrize("level", ["private", "none"])
def test_ctrl_c_is_heard_though_we_were_started_with_it_ignored(world, level):
    world.environment["AGENTIC_CHAOS_SANDBOX"] = level
    write(world, client="print(ask())")
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        result = explore(world, "cancel", *CLIENT)
    finally:
        signal.signal(signal.SIGINT, before)
    assert passed(result) and "KeyboardInterrupt" in result["results"][0]["stderr"]


@pytest.mark.parametrize(
    ("level", "resume", "said"),
    [("confined", "python client.py", "--reset CMD"), ("", "python cleint.py", "no such file")],
)
def test_a_resume_that_cannot_work_is_refused_before_the_clean_run(world, level, resume, said):
    world.environment["AGENTIC_CHAOS_SANDBOX"] = level
    write(world, client="print(ask())")
    done = world.chaos("explore", "--resume", resume, *CLIENT)
    assert done.returncode == 2 and said in done.stderr and not world.model.requests
