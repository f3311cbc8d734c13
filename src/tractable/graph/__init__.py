"""The model as a graph of whole arrays: its sites, its coordinates and its simulation."""

from tractable.graph.censoring import IntervalMass, interval_masses
from tractable.graph.coordinates import Coordinates
from tractable.graph.model import (
    LogTerm,
    Measure,
    Model,
    Naming,
    NormalPrior,
    Quantity,
    Site,
    Spread,
    distribution_of_rows,
    joint_log_density,
    listing,
    names,
    partly_observed,
    rows_of,
    variables,
)
from tractable.graph.simulation import Values, at_points, draw, evenly_spaced, simulate
from tractable.graph.validation import check_requirement, missing_value_error, validate

__all__ = [
    "Coordinates",
    "IntervalMass",
    "LogTerm",
    "Measure",
    "Model",
    "Naming",
    "NormalPrior",
    "Quantity",
    "Site",
    "Spread",
    "Values",
    "at_points",
    "check_requirement",
    "distribution_of_rows",
    "draw",
    "evenly_spaced",
    "interval_masses",
    "joint_log_density",
    "listing",
    "missing_value_error",
    "names",
    "partly_observed",
    "rows_of",
    "simulate",
    "validate",
    "variables",
]
