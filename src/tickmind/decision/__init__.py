"""Features, cells, decisions and answers."""
