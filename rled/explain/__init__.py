"""What a policy does, in the user's own words."""
