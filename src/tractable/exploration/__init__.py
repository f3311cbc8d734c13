"""What can be shown before a fit: the data's columns, and the model with its plan."""
