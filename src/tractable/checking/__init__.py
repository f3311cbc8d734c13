"""Checks of one fit: against replicated data, and for sensitivity to the prior."""
