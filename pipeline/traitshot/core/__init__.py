"""What every other part leans on: errors, notices, safe writing, the store and the project's files."""
