"""The experiments of the MSG paper. docs/paper.md says how to run them, and what they show."""
