"""`ingest.Lake` and `ingest.load`: what Python users and the lake's commands call."""
