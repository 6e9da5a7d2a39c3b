"""What a lake holds and how it changed, from its manifests. Start at `coverage`."""
