"""One module per rule of the workflow: objects in, objects out."""
