"""The array libraries that a node's kernel can run on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.special

Kernel: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Backend:
    """The array library that kernels run on."""

    xp: Any
    special: Any
    while_loop: Kernel
    """Given `unfinished(state)`, `advance(state)` and a tuple: advances while any element is unfinished."""

    @property
    def is_numpy(self) -> bool:
        return self.xp is np

    @property
    def log1p_of_fraction(self) -> Kernel:
        """For an argument from 0 to 1, which a library may do faster."""
        found: Kernel = getattr(self.xp, "log1p_of_fraction", self.xp.log1p)
        return found


def _while_loop(unfinished: Kernel, advance: Kernel, state: Any) -> Any:
    while np.any(unfinished(state)):
        state = advance(state)
    return state


NUMPY = Backend(np, scipy.special, _while_loop)


def jax_backend() -> Backend:
    """Use it inside `jax.enable_x64()`."""
    import jax.numpy
    import jax.scipy.special

    def while_loop(unfinished: Kernel, advance: Kernel, state: Any) -> Any:
        return jax.lax.while_loop(lambda state: jax.numpy.any(unfinished(state)), advance, state)

    return Backend(jax.numpy, jax.scipy.special, while_loop)
