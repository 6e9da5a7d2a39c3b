"""`ingest.Lake` and `ingest.load`, for Python users and the lake's commands. Start at `lake`."""
