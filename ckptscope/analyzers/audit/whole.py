"""The former home of `combined`, until its users have moved."""

from ckptscope.analyzers.audit.combined import audit_artifact as audit_artifact
