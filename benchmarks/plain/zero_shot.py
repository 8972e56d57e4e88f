"""The least that classifies one photo with open_clip: python -m benchmarks.plain.zero_shot PHOTO NAME..."""

import sys

import open_clip
import torch
from PIL import Image

photo, *names = sys.argv[1:]
model, _, preprocess = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", pretrained="openai")
with torch.inference_mode():
    image = model.eval().encode_image(preprocess(Image.open(photo))[None], True)
    texts = model.encode_text(open_clip.get_tokenizer("ViT-B-32")([f"a photo of a {name}" for name in names]), True)
print(names[(image @ texts.T).argmax()])
