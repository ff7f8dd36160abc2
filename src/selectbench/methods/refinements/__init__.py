"""Steps that wrap any selector: screening, stability selection, pruning and consensus."""
