"""Referring expressions that are true by construction."""
