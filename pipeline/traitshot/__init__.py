"""A classifier from a few photos a class and visual traits described by an LLM."""
