"""Which host may work on what, and for how long. Start at `lease`."""
