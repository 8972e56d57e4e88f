"""The one fast path: a library's network is traced once, and from then on runs with torch alone."""
