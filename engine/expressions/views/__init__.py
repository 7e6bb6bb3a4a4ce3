"""A sample as a loader's transforms leave it."""
