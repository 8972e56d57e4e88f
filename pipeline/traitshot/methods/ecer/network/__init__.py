"""The backbones, PVSA, and the folder that holds a trained network."""
