"""What a user would write without traitshot. The speed benchmarks compare with these."""
