"""Segments from category names: descriptions, prompts, pictures, and clean cut-outs."""
