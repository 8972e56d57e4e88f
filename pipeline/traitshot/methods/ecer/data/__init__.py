"""A benchmark's images, captions and class words, as training reads them."""
