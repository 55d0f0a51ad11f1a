"""A small instrumented agent. Try: agentic-chaos agent run THIS_FILE --inject rate_limit_storm"""

from agentic_chaos import TopologyTracker, wrap_tool
from agentic_chaos.chaos.faults import RateLimitStormError

forecast = wrap_tool(
    lambda city: f"Sunny in {city}",
    tool_name="forecast",
    tracker=TopologyTracker(),
    caller_node="Planner",
)

for _ in range(5):
    try:
        print(forecast("Oslo"))
        break
    except RateLimitStormError:
        print("Rate limited; trying again.")
else:
    raise SystemExit("The forecast service stayed busy.")
