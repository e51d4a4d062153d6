"""scikit-learn's AdaBoost and random forests, with exact splits, many times faster."""
