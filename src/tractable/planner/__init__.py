"""Plans a fit, runs it, checks the answer and remedies what the checks find. `loop.py` shows how."""
