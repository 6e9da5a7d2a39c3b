"""What Redis holds: jobs, their reports and their schedules. Start at `job_store`."""
