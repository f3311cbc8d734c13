"""The ways to state a model. Each only builds a graph."""
