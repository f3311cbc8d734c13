"""Fits in NetCDF files, in ArviZ's layout. Every later release must read the format in docs/saving.md."""
