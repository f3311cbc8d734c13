"""Normal approximations, each with a measure of how far off it is."""
