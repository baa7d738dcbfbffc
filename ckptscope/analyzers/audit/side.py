"""The former home of `variable_set`, until its users have moved."""

from ckptscope.analyzers.audit.variable_set import *  # noqa: F403
from ckptscope.analyzers.audit.variable_set import VariableSet, stored_variables

Side, stored_side = VariableSet, stored_variables
