"""What every stage uses: vectors, threads, memory, sorting, and views of X and of a node."""
