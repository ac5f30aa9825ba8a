"""Look at a stack closely and correct its map: what the console and browser share, and the server."""
