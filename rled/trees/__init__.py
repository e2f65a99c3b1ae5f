"""Decision trees as plain arrays: binning, the compiled grower, and scikit-learn's trees in the same form."""
