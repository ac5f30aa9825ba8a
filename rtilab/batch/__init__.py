"""One analysis over a whole collection."""
