"""An optional step on top of a library's own module: it is traced once, and from then on runs with torch alone."""
