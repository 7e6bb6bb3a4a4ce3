"""Banks, layout, the compositor, expressions and models."""
