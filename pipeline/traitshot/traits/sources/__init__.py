"""Where descriptions come from: an LLM, a file, or what ships with traitshot."""
