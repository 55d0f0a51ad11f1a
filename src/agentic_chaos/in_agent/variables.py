"""The environment variables through which a launcher speaks to the processes under it."""

import os

LINK = "AGENTIC_CHAOS_LINK"
"""The run's address: "port/token", on the loopback interface."""
HOOKS = "AGENTIC_CHAOS_HOOKS"
"""Any of: doors virtual served resumed tools twice tests disposable watch block dial logs mute
profile imports hasty lines."""
SERVICE = "AGENTIC_CHAOS_SERVICE"
"""In a service's processes: its place among the run's services, from 0."""
MAIN_PID = "AGENTIC_CHAOS_MAIN_PID"
"""Set by the outermost Python process, so that those it starts know they are its helpers."""
NODE_PID = "AGENTIC_CHAOS_NODE_PID"
"""The same for Node. A Python that Node starts is no helper, since it has a clock of its own."""
NODE_HOOK = "AGENTIC_CHAOS_NODE_HOOK"
"""What NODE_OPTIONS must hold."""
NODE_CERTIFICATES = "AGENTIC_CHAOS_NODE_CERTIFICATES"
"""NODE_EXTRA_CA_CERTS, for the hook to read when they are needed."""
TEST = "AGENTIC_CHAOS_TEST"
"""The node id of the one test that pytest is to run. Empty in the warm process."""
PATIENCE = "AGENTIC_CHAOS_PATIENCE"
"""How many real seconds virtual time waits for work that it cannot see into."""
CLOCK_AHEAD = "AGENTIC_CHAOS_CLOCK_AHEAD"
"""The seconds by which virtual time puts the date and time of day forward."""
COUNTED_CALLS = "AGENTIC_CHAOS_COUNTED_CALLS"
"""Under the hook `lines`, for how many calls a process counts its lines."""
FORK_SERVER = "AGENTIC_CHAOS_FORK_SERVER"
"""The file descriptor on which to serve forks, in place of running the agent."""

OF_ONE_RUN = (HOOKS, SERVICE, MAIN_PID, NODE_PID, TEST)


def hooks() -> list[str]:
    return os.environ.get(HOOKS, "").split()
