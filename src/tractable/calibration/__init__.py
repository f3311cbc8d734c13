"""Simulation-based calibration: fits of data that the model made itself."""
