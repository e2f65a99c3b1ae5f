"""What the public functions do once their arguments are checked: from tables to a Study, and from that to a result."""
