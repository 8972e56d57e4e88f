"""Labelled images: layouts, loading, splits and views."""
