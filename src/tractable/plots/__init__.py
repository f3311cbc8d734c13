"""Pictures of a fit and of data. They load matplotlib, so other packages import them only to draw."""
