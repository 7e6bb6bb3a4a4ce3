"""Runs a module in PyTorch or as a TensorRT engine. Start at `network` and `runners`."""
