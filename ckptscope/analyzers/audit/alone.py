"""The former home of `single_artifact`, until its users have moved."""

from ckptscope.analyzers.audit.single_artifact import VALUES_UNREAD as VALUES_UNREAD
from ckptscope.analyzers.audit.single_artifact import audit_single

audit_alone = audit_single
