"""Approximate posteriors that serve as maps and proposals. A poor one costs time, and never accuracy."""
