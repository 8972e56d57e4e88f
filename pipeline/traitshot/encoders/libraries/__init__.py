"""Pretrained networks from open_clip, timm and transformers. Importing these takes seconds, so callers do it late."""
