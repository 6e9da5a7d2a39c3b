"""Formats that wrap other files: compression, and archives. Start at `compression`."""
