"""ECER-FSL (Liu et al.): class prototypes calibrated by the class name and entities from an LLM."""
