"""Finding the passages of lore, and of a conversation's past, that fit a player's line."""
