"""AdaBoost: the loop over rounds, its three algorithms, early stopping and probabilities."""
