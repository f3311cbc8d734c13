"""Checks that look at the whole model. Each file has a kind of finding, its check and its remedies."""
