"""One module for each thing that the user can ask for. A step edits the draft, or refuses."""
