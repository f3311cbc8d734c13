"""Methods that sum the density over a grid or a rule."""
