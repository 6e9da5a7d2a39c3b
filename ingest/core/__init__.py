"""The values and small helpers that every other package shares. Start at `model`."""
