"""FLUX.1, schnell or dev. Start at `model`."""
