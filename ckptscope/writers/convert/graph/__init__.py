"""`convert --to saved-model` and `frozen`. `run` leads through the steps, and each edits one `GraphDraft`."""
