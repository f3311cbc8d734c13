"""Fits side by side: models by cross-validation and evidence, and methods by their agreement."""
