"""Finding the best split of one node: draw its features, and send them to the right search."""
