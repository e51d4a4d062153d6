"""Branch and bound: upper bounds that spare the exact search most of its work."""
