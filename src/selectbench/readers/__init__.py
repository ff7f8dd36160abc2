"""File formats, header detection, and the parsing of cells and numbers."""
