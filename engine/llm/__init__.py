"""Asking a language model, on any OpenAI-compatible server."""
