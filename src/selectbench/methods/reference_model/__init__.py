"""The reference model of `projection`, and the forward search that approximates it."""
