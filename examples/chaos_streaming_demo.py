"""A stream that ends early raises nothing, so its reader has to notice. Runs offline:

python examples/chaos_streaming_demo.py
agentic-chaos chaos run examples/chaos_streaming_demo.py \
    --profile streaming-demo --profile-file examples/chaos.toml
"""

from agentic_chaos import StreamCutFault, chaos_session, chaos_stream
from agentic_chaos.chaos import get_active_session


def answer() -> None:
    text = "".join(chaos_stream(["Hello", " world", "!"], step_name="answer"))
    print(f"{'Whole' if text.endswith('!') else 'Cut short'}: {text}")


if __name__ == "__main__":
    answer()
    if get_active_session() is None:  # `chaos run` brings a session of its own.
        with chaos_session([StreamCutFault(after_chunks=2)]):
            answer()
