"""Running mirrors on a fleet: jobs and leases in Redis, and what follows a job. Start at `sync`."""
