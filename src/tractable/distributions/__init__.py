"""Probability distributions: support, log density, both log tails, draws and moments."""
