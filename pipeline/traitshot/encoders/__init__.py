"""Pretrained encoders, from images and texts to stored features."""
