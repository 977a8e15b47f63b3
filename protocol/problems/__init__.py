"""The built-in problems that need no file. They are written as a user would write them."""

from hushnet.protocol.problems.regression import Regression
from hushnet.protocol.problems.tracking import Tracking

__all__ = ["Regression", "Tracking"]
