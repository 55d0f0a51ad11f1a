"""Score how much of a remembered note survives a corrupted memory.

agentic-chaos chaos run examples/chaos_fidelity_demo.py --inject memory_corruption
"""

from agentic_chaos import HeuristicJudge, chaos_call, fidelity_session


def recall(customer):
    return f"{customer} wants order 1042 refunded to the card that ends in 4242."


with fidelity_session(HeuristicJudge()):
    print(chaos_call(recall, "Ada", step_name="memory"))
