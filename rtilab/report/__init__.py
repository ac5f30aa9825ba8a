"""One self-contained page about a stack: a viewer, its classes and its record."""
