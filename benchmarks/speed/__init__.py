"""Every feature through every interface, each as a ratio against a baseline in the same run."""
