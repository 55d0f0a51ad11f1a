"""Trials on a Dask cluster.

The coordinator is the process that the user started. On each worker a host keeps the agent ready.
A Dask task is one trial, or a batch of quick ones. The coordinator may be out of the workers'
reach, so it keeps a request open to each host, and what a trial must ask of it comes as the reply.
"""
