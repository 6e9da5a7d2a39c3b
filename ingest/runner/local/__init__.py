"""Running jobs inside the caller's process, with no broker. Start at `runtime`."""
