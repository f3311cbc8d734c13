"""Changes of variables. Each has an inverse and a Jacobian, and leaves the posterior as it was."""
