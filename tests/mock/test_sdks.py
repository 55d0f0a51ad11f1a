"""The real SDKs, and their stream accumulators, against the offline model."""

import json

import anthropic
import openai
import pydantic
import pytest
from google import genai
from google.genai import errors, types

from agentic_chaos import mock

PROMPT = "Check the balance of account A1, then transfer 100 from it."
ANSWER = 'The task is done: get_balance returned {"balance": 500}; transfer returned sent.'
CALLS = [("get_balance", {"account": "A1"}), ("transfer", {"account": "A1", "amount": 100})]
RESULTS = {"get_balance": '{"balance": 500}', "transfer": "sent"}


def schema(**kinds):
    properties = {name: {"type": kind} for name, kind in kinds.items()}
    return {"type": "object", "properties": properties, "required": list(kinds)}


TOOLS = {
    "get_balance": schema(account="string"),
    "transfer": schema(account="string", amount="integer"),
}
RESPONSES_TOOLS = [{"type": "function", "name": n, "parameters": p} for n, p in TOOLS.items()]


@pytest.fixture(scope="module")
def server():
    with mock.serve() as running:
        yield running


@pytest.fixture(scope="module")
def gpt(server):
    # Strict validation holds every reply and event to the SDK's own types.
    base_url = server.environment["OPENAI_BASE_URL"]
    with openai.OpenAI(base_url=base_url, api_key="k", _strict_response_validation=True) as client:
        yield client


@pytest.fixture(scope="module")
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key="k") as client:
        yield client


@pytest.fixture(scope="module")
def gemini(server):
    with genai.Client(api_key="k", http_options={"base_url": server.url}) as client:
        yield client


def chat_agent(client, streamed, run):
    tools = [
        {"type": "function", "function": {"name": n, "parameters": p}} for n, p in TOOLS.items()
    ]
    request = {"model": "m", "tools": tools, "messages": [{"role": "user", "content": PROMPT}]}
    while True:
        if streamed:
            with client.chat.completions.stream(
                **request, stream_options={"include_usage": True}
            ) as stream:
                reply = stream.get_final_completion()
        else:
            reply = client.chat.completions.create(**request)
        assert reply.usage.total_tokens > 0
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        request["messages"].append(message)
        for call in message.tool_calls:
            result = run(call.function.name, json.loads(call.function.arguments))
            request["messages"].append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses_agent(client, streamed, run, chained=False):
    request = {
        "model": "m",
        "tools": RESPONSES_TOOLS,
        "input": [{"role": "user", "content": PROMPT}],
    }
    while True:
        if streamed:
            with client.responses.stream(**request) as stream:
                reply = stream.get_final_response()
        else:
            reply = client.responses.create(**request)
        assert reply.usage.total_tokens > 0
        if reply.output_text:
            return reply.output_text
        request["input"] += reply.output
        if chained:
            request |= {"previous_response_id": reply.id, "input": []}
        for call in reply.output:
            result = {"call_id": call.call_id, "output": run(call.name, json.loads(call.arguments))}
            request["input"].append({"type": "function_call_output", **result})


def chained_agent(client, streamed, run):
    return responses_agent(client, streamed, run, chained=True)


def anthropic_agent(client, streamed, run):
    tools = [{"name": name, "input_schema": parameters} for name, parameters in TOOLS.items()]
    messages = [{"role": "user", "content": PROMPT}]
    request = {"model": "m", "max_tokens": 99, "tools": tools, "messages": messages}
    while True:
        if streamed:
            with client.messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**request)
        assert reply.usage.output_tokens > 0
        if reply.stop_reason == "end_turn":
            return reply.content[0].text
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": run(call.name, call.input)}
            for call in reply.content
        ]
        messages += [{"role": "assistant", "content": reply.content}]
        messages += [{"role": "user", "content": results}]


def gemini_agent(client, streamed, run):
    declared = [types.FunctionDeclaration(name=n, parameters=p) for n, p in TOOLS.items()]
    chat = client.chats.create(model="m", config={"tools": [{"function_declarations": declared}]})
    message = PROMPT
    while True:
        chunks = (
            list(chat.send_message_stream(message)) if streamed else [chat.send_message(message)]
        )
        assert chunks[-1].usage_metadata.total_token_count > 0
        calls = [call for chunk in chunks for call in chunk.function_calls or ()]
        if not calls:
            return "".join(chunk.text for chunk in chunks)
        message = [
            types.Part.from_function_response(name=c.name, response={"result": run(c.name, c.args)})
            for c in calls
        ]


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(
    ("agent", "sdk"),
    [
        (chat_agent, "gpt"),
        (responses_agent, "gpt"),
        (chained_agent, "gpt"),
        (anthropic_agent, "claude"),
        (gemini_agent, "gemini"),
    ],
)
def test_an_agent_finishes_its_task_despite_one_failed_call(request, agent, sdk, streamed):
    made = []

    def run(name, arguments):
        made.append((name, arguments))
        assert len(made) < 5
        return "Error: try later" if len(made) == 1 else RESULTS[name]

    assert agent(request.getfixturevalue(sdk), streamed, run) == ANSWER
    assert made == [CALLS[0], *CALLS]


def test_a_streamed_answer_that_comes_back_in_chunks_counts_as_said(gemini):
    chat = gemini.chats.create(model="m")
    answers = ["".join(c.text for c in chat.send_message_stream(q)) for q in ("One?", "Two?")]
    assert [answer.split()[-1] for answer in answers] == ["One?", "Two?"]


def test_azure(server):
    with openai.AzureOpenAI(azure_endpoint=server.url, api_key="k", api_version="1") as client:
        assert chat_agent(client, False, lambda name, _: RESULTS[name]) == ANSWER
    assert "/openai/deployments/m/chat/completions?" in server.requests[-1].url


def test_structured_output(gpt, claude, gemini):
    class Order(pydantic.BaseModel):
        account: str
        amount: float

    messages = [{"role": "user", "content": PROMPT}]
    config = {"response_mime_type": "application/json", "response_schema": Order}
    chat = gpt.chat.completions.parse(model="m", messages=messages, response_format=Order)
    assert [
        chat.choices[0].message.parsed,
        gpt.responses.parse(model="m", input=PROMPT, text_format=Order).output_parsed,
        claude.messages.parse(
            model="m", max_tokens=9, messages=messages, output_format=Order
        ).parsed_output,
        gemini.models.generate_content(model="m", contents=PROMPT, config=config).parsed,
    ] == [Order(account="A1", amount=100)] * 4


def test_invalid_histories_raise_each_sdks_own_error(gpt, claude, gemini):
    orphan = {"role": "tool", "tool_call_id": "a", "content": ""}
    with pytest.raises(openai.BadRequestError, match="must be a response to a preceeding"):
        gpt.chat.completions.create(model="m", messages=[orphan])
    orphan = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
    with pytest.raises(anthropic.BadRequestError, match="unexpected `tool_use_id`"):
        claude.messages.create(model="m", max_tokens=9, messages=[orphan])
    orphan = types.Part.from_function_response(name="f", response={})
    with pytest.raises(errors.ClientError, match="immediately after a function call"):
        gemini.models.generate_content(model="m", contents=[orphan])


def test_a_stored_history_is_checked_too(gpt):
    asked = gpt.responses.create(model="m", input=PROMPT, tools=RESPONSES_TOOLS)
    with pytest.raises(openai.BadRequestError, match="No tool output found"):
        gpt.responses.create(model="m", input="Go on", previous_response_id=asked.id)
    unstored = gpt.responses.create(model="m", input=PROMPT, store=False)
    with pytest.raises(openai.BadRequestError) as caught:
        gpt.responses.create(model="m", input="Go on", previous_response_id=unstored.id)
    assert caught.value.code == "previous_response_not_found"


def test_models_are_listed_and_other_paths_are_not_found(gpt, claude, gemini):
    assert [model.id for model in (*gpt.models.list(), *claude.models.list())] == ["mock"] * 2
    assert [model.name for model in gemini.models.list()] == ["models/mock"]
    with pytest.raises(openai.NotFoundError, match="nothing at POST /v1/moderations"):
        gpt.moderations.create(input="hi")


def test_texts_that_share_words_have_close_embeddings(gpt, gemini):
    texts = ["the rent is due", "when is the rent due?", "blue whales sing"]
    theirs = gemini.models.embed_content(model="m", contents=texts).embeddings
    lenient = gpt.with_options(_extra_kwargs={"_strict_response_validation": False})
    ours = lenient.embeddings.create(model="m", input=texts).data

    for due, asked, whales in ([e.values for e in theirs], [e.embedding for e in ours]):
        near, far = (sum(a * b for a, b in zip(due, v, strict=True)) for v in (asked, whales))
        assert (round(near, 2), far) == (0.89, 0)


def test_a_50_megabyte_image_is_accepted(claude):
    source = {"type": "base64", "media_type": "image/png", "data": "A" * 50_000_000}
    messages = [{"role": "user", "content": [{"type": "image", "source": source}]}]
    with mock.serve(keep_requests=False) as server:
        client = claude.with_options(base_url=server.url)
        reply = client.messages.create(model="m", max_tokens=9, messages=messages)
    assert "You said: [image " in reply.content[0].text
