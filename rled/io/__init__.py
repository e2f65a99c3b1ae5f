"""From the user's tables to demonstrations and transitions. docs/tables.md gives the rules."""
