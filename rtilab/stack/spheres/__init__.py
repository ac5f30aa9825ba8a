"""Light directions from the mirror spheres in the frames."""
