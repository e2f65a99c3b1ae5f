"""From a table's rows to demonstrations and transitions."""
