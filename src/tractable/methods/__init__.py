"""The ways to draw from a target, all on one contract."""

from tractable.methods import public
from tractable.methods.base import Answer as Answer
from tractable.methods.base import Estimate as Estimate
from tractable.methods.base import Goal as Goal
from tractable.methods.base import Method as Method
from tractable.methods.findings import Check as Check
from tractable.methods.findings import Finding as Finding
from tractable.methods.findings import MethodFailedError as MethodFailedError
from tractable.methods.public import *  # noqa: F403
from tractable.methods.target import Target as Target

METHODS: dict[str, type[Method]] = {
    method.name: method for name, method in vars(public).items() if not name.startswith("_")
}
