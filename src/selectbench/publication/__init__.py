"""The published forms of a saved model: its equation, calculator and figures."""
