"""Methods that correct a proposal by weights."""
