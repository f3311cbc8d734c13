"""From nodes to steps. Each module registers its kinds of node with `lowered`."""

from tractable.native.lowering import arrays, products, routines, sparse
from tractable.native.lowering.assignment import Assignment, can_lower, lowered

__all__ = ["Assignment", "arrays", "can_lower", "lowered", "products", "routines", "sparse"]
