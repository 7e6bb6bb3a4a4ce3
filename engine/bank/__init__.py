"""Stored segments."""
