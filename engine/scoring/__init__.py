"""Quality scores for segments: from their shapes, and from trained classifiers."""
