"""Fingerprints of what DVC cannot watch by itself: installed code, and files that a setting only leads to."""
