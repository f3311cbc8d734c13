"""Names from other modules and dialects, which are refused with what to write in their place."""

from __future__ import annotations

from collections.abc import Collection

from tractable.errors import suggestion

_DISTRIBUTIONS = {
    "dscaled.wishart": "Use dwish, with gamma priors on the diagonal of its first argument.",
    "dnormmix": "Use an indicator from dcat; it is summed out.",
    "dloglik": "Use the zeros trick: zeros[i] ~ dpois(-loglik[i]).",
    **dict.fromkeys(
        ("car.l1", "car.proper", "mv.car", "spatial.exp", "spatial.disc"),
        "Write the spatial prior with car.normal or dmnorm.",
    ),
    **dict.fromkeys(("dmstate", "dgev", "dgpar", "dwiener"), "Write its density with the zeros trick."),
}

_FUNCTIONS = {
    "cut": "A model with a cut has no joint distribution. Fit its two parts one after the other.",
    "cumulative": "Use the distribution function by its name, such as pnorm(x, mean, precision).",
    "density": "Use the density by its name, such as dnorm(x, mean, precision).",
    "deviance": "Use -2 times a log density, such as logdensity.norm(x, mean, precision).",
    **dict.fromkeys(
        ("replicate.post", "replicate.prior", "post.p.value", "prior.p.value", "p.valueM"),
        "Give an unobserved copy of the variable the same distribution.",
    ),
    **dict.fromkeys(("eigen.vals", "integral", "solution", "ode", "ode.solution"), ""),
}


def unknown_distribution(name: str, known: Collection[str]) -> str:
    if name in _DISTRIBUTIONS:
        return f"the distribution '{name}' is not supported. {_DISTRIBUTIONS[name]}"
    return f"there is no distribution '{name}'.{suggestion(name, known)}"


def unknown_function(name: str, known: Collection[str]) -> str:
    if name.endswith("<-"):
        links = ", ".join(link.removesuffix("<-") for link in known if link.endswith("<-"))
        return f"there is no link function '{name.removesuffix('<-')}'. The links are {links}."
    if name in _FUNCTIONS:
        return f"the function '{name}' is not supported. {_FUNCTIONS[name]}".rstrip()
    return f"there is no function '{name}'.{suggestion(name, known)}"
