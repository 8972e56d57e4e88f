"""Visual traits in words: where they come from, and which ones a class keeps."""
