"""Data sets × shots × seeds × methods in one process."""
