"""JAGS with its glm module, which updates the coefficients of a linear predictor in one block."""

from collections.abc import Iterator

from corpus import Case
from peers import Progress, jags

applies = jags.applies


def run(case: Case, deadline: float) -> Iterator[Progress]:
    return jags.run(case, deadline, modules=("glm",))
