"""Asking a language model: one client, its stored replies, and local models."""
