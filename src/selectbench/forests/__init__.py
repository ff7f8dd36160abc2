"""Decision trees on binned columns, shared by models and selectors."""
