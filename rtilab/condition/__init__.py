"""The state of an object: its cracks, and what changed between visits."""
