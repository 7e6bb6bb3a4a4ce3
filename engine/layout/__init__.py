"""Choosing segments and placing them: from a sample's index to its plan."""
