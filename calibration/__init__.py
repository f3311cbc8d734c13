"""Calibration of every route of the planner. `make calibrate` runs it; docs/calibration.md explains."""
