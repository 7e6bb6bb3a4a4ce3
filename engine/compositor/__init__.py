"""From a plan to pixels and labels."""
