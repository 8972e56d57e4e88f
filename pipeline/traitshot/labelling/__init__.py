"""Choosing which photos a person should label next."""
