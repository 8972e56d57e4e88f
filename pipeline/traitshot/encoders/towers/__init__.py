"""traitshot's own networks for the usual encoders, arranged for inference. They need only torch to start."""
