"""What Redis holds: jobs, their reports, their schedules and the work owed after them.

Start at `job_store`.
"""
