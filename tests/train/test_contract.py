"""The contract tests ship in the package, for plugin authors. This runs them on what is built in."""

from acan_train.contract import *  # noqa: F403
