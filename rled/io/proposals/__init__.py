"""All that is inferred about a table's meaning. Each inference is a proposal with its reason, or a question."""
