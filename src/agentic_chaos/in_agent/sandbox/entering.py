"""Makes a new process one of a run's: its input and output, its namespaces, its filter."""

import os
from contextlib import suppress

from agentic_chaos.in_agent.forking import Order
from agentic_chaos.in_agent.link import discovery

with suppress(ImportError):  # A Python with no ctypes cannot be forked into a sandbox.
    from agentic_chaos.in_agent.sandbox import linux


def enter(order: Order) -> list[int]:
    """Its descriptors are stdin, stdout and stderr, the namespaces, and those that it returns."""
    fields, handed_over = order.fields, []
    count = fields.get("namespaces", 0)
    stdio, namespaces = order.descriptors[:3], order.descriptors[3 : 3 + count]
    try:
        for namespace in namespaces:
            linux.join(namespace)
        os.chdir(fields["cwd"])
        if namespaces and fields.get("link"):
            discovery.publish(os.getpid(), fields["link"])
        for target, descriptor in enumerate(stdio):
            os.dup2(descriptor, target)
        for descriptor in (*stdio, *namespaces):
            os.close(descriptor)
        if watched := fields.get("filter"):
            handed_over.append(linux.install_filter(*watched))
        if namespaces:
            linux.drop_capabilities() if watched else linux.keep_the_right_to_join()
        order.accept(handed_over)
    except Exception as error:
        order.fail(error)
    for descriptor in handed_over:
        os.close(descriptor)
    return order.descriptors[3 + count :]
