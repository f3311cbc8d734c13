"""Chooses reductions and a method, runs them, checks the answer and escalates."""
