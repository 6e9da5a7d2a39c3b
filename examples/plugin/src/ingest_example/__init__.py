"""An example plug-in for Ingest. Its `pyproject.toml` names the three parts."""
