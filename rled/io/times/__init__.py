"""Outcomes that take time: when decisions were made, what followed them, and how long it was watched."""
