"""Exact, independent draws from under a verified bound."""
