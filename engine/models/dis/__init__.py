"""Dichotomous image segmentation with IS-Net. Start at `model`."""
