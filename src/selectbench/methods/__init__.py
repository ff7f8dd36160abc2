"""Feature selectors, as scikit-learn estimators. `registry.make_selector` builds one by name."""
