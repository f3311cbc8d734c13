"""The corpus's models as an expert would write them for a gradient-based sampler.

A model is a function of a `Language` and the data, named after its case. NumPyro and PyMC each
implement `Language` with their own distributions, so both run the same parameterisation.
"""

from models import general, glm, glmm, lmm, small
from models.language import MODELS, Language, Model

__all__ = ["MODELS", "Language", "Model", "general", "glm", "glmm", "lmm", "small"]
