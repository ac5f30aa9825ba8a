"""A polarimeter in software: two rotation mounts, and a camera that sees polarised spheres."""
