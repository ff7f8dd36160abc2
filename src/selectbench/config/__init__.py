"""The config file: its keys, defaults and validation."""
