"""What the lake records of each unit and its versions. Start at `manifest`."""
