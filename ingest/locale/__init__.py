"""The Portuguese of findings, errors and descriptions. `ingest.core.translation` reads it."""
