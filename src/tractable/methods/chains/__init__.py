"""Markov chain methods, and the evidence from their draws."""
