"""Unknown functions of numbers: penalised splines and Gaussian processes, for any front end."""
