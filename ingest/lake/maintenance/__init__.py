"""Checking, rebuilding and removing what a lake holds. Start at `verify`."""
