"""The jobs behind each command."""
