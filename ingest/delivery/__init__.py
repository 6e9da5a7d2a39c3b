"""Keeping a PostgreSQL or Delta table equal to a dataset. Start at `push`, then `target`."""
