"""A fit as a page of HTML, and a model in notation and as a plate diagram."""
