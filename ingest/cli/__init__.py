"""The commands. Each parses its flags, makes one call and prints. Start at `main`."""
