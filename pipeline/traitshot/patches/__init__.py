"""Small details: a photo cut into tiles, and a score for each of their patches."""
