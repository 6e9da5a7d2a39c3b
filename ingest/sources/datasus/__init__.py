"""The DATASUS file server, by system, state and period. Start at `source`."""
