"""What a run learned, for people: tables, plots and the HTML report."""
