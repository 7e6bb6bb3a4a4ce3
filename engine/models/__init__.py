"""Neural models and the runtime that they share."""
