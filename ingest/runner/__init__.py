"""Running the service's parts as child processes. Start at `run`, which serves one job.

`up` runs them all for as long as it lives, on one machine.
"""
