"""HTTP and HTTPS. Start at `transport`."""
