"""The door for tables: what `import rled` offers, and what the commands call."""
