"""Training history."""

from ckptscope.findings.code import Code

# fmt: off
TRAINING_DIVERGED = Code(
    "training-diverged", "error", "The first checkpoint with NaN or Inf",
    "{name} is the first checkpoint with NaN or Inf, in {tensors:#tensor}: {labels:list}.",
)
TRAINING_RESTARTED = Code(
    "training-restarted", "note", "Logging went back to an earlier step",
    "After a restart, logging went back to step {steps}. Only the CSV and JSON keep the {points}.",
)
NON_FINITE_SCALAR = Code(
    "non-finite-scalar", "warning", "NaN or Inf was logged",
    "NaN or Inf was logged, first in {places}.",
)
CUT_EVENT_FILE = Code(
    "cut-event-file", "warning", "An event file ends inside a record",
    "{subjects[0]} ends inside a record, at byte {offset:,}: its writer was killed or is still running, or a copy "
    "was cut short. Kept: {kept}.",
)
DAMAGED_EVENT_FILE = Code("damaged-event-file", "warning", "Damaged records were passed over")
MIXED_EVENT_FILES = Code(
    "mixed-event-files", "warning", "Several processes logged the same tags to one folder",
    "Several processes logged {subjects:list} at the same time, so their points are mixed.",
    fix="Give each process its own log folder.",
)
UNREADABLE_CHECKPOINT = Code(
    "unreadable-checkpoint", "error", "A checkpoint of the series cannot be read",
    "{count:#checkpoint} cannot be read in full. {cause}.",
)
CHECKPOINT_REMOVED = Code(
    "checkpoint-removed", "note", "A running job removed a checkpoint while it was being read",
    "Removed while being read, as a running job does with old checkpoints: {subjects:list}.",
)
