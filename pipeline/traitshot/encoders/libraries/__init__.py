"""Pretrained weights from open_clip and transformers. Importing either takes seconds, so callers do it late."""
