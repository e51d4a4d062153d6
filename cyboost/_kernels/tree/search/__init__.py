"""The exact search, which evaluates splits and chooses the best."""
