"""`traitshot teach`: the review page on a server that learns while the user labels."""
