"""Any path to an Artifact: locate first, then open."""
