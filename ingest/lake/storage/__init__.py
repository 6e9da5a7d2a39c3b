"""Objects in a folder or a bucket, with conditional writes. Start at `base.Store`."""
