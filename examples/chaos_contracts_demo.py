"""Two agents meet the same burst of rate limits, and contracts tell them apart. Runs offline."""

from agentic_chaos import chaos_call, chaos_session, check_contracts
from agentic_chaos.chaos.faults import RateLimitStormError

CONTRACTS = ["recovered_after_failure", "max_retries:3", "max_cost_impact:4,metric=calls"]


def fragile_agent():
    return chaos_call(lambda: "Sunny", step_name="llm")


def patient_agent():
    for _ in range(3):
        try:
            return fragile_agent()
        except RateLimitStormError:
            continue
    return fragile_agent()


def observe(agent, *, dry_run=False):
    error = None
    with chaos_session("rate_limit_storm", dry_run=dry_run) as session:
        try:
            agent()
        except Exception as escaped:
            error = escaped
    return session.to_report(agent.__name__, error=error)


for agent in (fragile_agent, patient_agent):
    baseline = observe(agent, dry_run=True)
    print(check_contracts(observe(agent), CONTRACTS, baseline=baseline).summary())
