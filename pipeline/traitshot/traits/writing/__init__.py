"""Writing traits with the photos at hand, for `traitshot describe`."""
