"""Distributions that are easy to draw from, shaped to resemble a target."""
