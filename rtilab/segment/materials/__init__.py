"""The default method: materials, not relief."""
