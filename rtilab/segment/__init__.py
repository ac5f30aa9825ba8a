"""Sort the pixels of a stack into classes, afterwards or while the frames arrive."""
