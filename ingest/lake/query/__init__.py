"""Reading a dataset as one table, now or at a past time. Start at `snapshot`."""
