"""AdaBoost: its rounds, its three algorithms, and its probabilities."""
