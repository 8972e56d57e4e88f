"""Random shifts, mirroring and colour changes, for a whole batch at once on its own device."""

import torch
from torch import Tensor

SHIFT = 1 / 8
JITTER = 0.25


def augment(pixels: Tensor) -> Tensor:
    """(images, size, size, 3) bytes -> floats of that shape from 0 to 255, with new draws for each image."""
    count, size, device = len(pixels), pixels.shape[1], pixels.device
    reach = round(SHIFT * size)
    shifted = torch.arange(size, device=device) + torch.randint(-reach, reach + 1, (2, count, 1), device=device)
    rows, columns = size - 1 - (size - 1 - shifted.abs()).abs()  # reflected at both edges
    columns = columns.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1))
    x = pixels[torch.arange(count, device=device)[:, None, None], rows[:, :, None], columns[:, None]].float()

    saturation, contrast, brightness = 1 + JITTER * (2 * torch.rand(3, count, 1, 1, 1, device=device) - 1)
    x = x.mean(3, keepdim=True).lerp(x, saturation)
    x = x.mean((1, 2, 3), keepdim=True).lerp(x, contrast)
    return (x * brightness).clamp(0, 255)
