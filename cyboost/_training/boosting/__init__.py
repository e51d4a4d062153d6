"""What AdaBoost and gradient boosting share: the loop, early stopping and the trees."""
