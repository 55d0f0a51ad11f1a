"""Trials on a Dask cluster.

The coordinator is the process that the user started. On each worker a host keeps the agent ready.
A trial is one Dask task. The coordinator may be out of the workers' reach, so it keeps a request
open to each host, and whatever a trial must ask of it comes back as that request's reply.
"""
