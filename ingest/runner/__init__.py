"""Ingest on one machine: `run` works in the caller's process, and `up` starts the service."""
