"""Tasks beside the mirroring itself: pushes, the webhook, the morning message and upkeep.

Each takes one item of an outbox in Redis. Start at `outbox_task`, which they all run through.
"""
