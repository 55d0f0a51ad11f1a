"""Compare today's prompt, model, answer and retrieved documents with last week's."""

from agentic_chaos import DriftSnapshot, compare_snapshots

last_week = DriftSnapshot.create(
    name="support",
    prompt_text="Answer from the policy.",
    model_name="gpt-4o",
    output_text="Refunds take five days.",
    retrieval_items=["refunds.md", "shipping.md"],
)
today = DriftSnapshot.create(
    name="support",
    prompt_text="Answer from the policy.",
    model_name="gpt-4o",
    output_text="Refunds are not offered.",
    retrieval_items=["terms.md", "shipping.md"],
)
for finding in compare_snapshots(last_week, today).findings:
    print(finding.message)
