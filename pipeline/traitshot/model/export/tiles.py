"""What `patches.tiles` does to a photo, as ONNX nodes."""

import numpy as np

from traitshot.model.export.preprocessing import FLOAT, INT64, Nodes, f32, narrowed, resized
from traitshot.patches.tiles import OVERLAP, SQUEEZE, Tiler


def add_tiles(tiler: Tiler, node: Nodes, backdrop: str, tiles: str, grid: str) -> None:
    """The outputs `tiles`, of (images, tiles, size, size, 3), and `grid`, which is `Tiled.grid` in one row."""
    across, size, patch = tiler.across, tiler.size, tiler.size // tiler.across
    sides = node("Cast", node("Shape", "pixels", start=1, end=3), to=FLOAT)
    zoom = node("Identity", f32(tiler.scale.zoom))
    if tiler.scale.side:
        zoom = node(
            "Min", zoom, node("Div", f32(tiler.scale.side), node("Sqrt", node("ReduceProd", sides, keepdims=0)))
        )
    lengths = node("Cast", node("Round", node("Div", node("Mul", sides, zoom), f32(patch))), to=INT64)

    def axis(number: int) -> tuple[str, str, str, str, str]:
        """`Axis.of`: the length in pixels, the number of tiles, each tile's pixels, and each patch's tile and place."""
        length, stride = node("Gather", lengths, number), across - OVERLAP
        count = node("Max", node("Div", node("Add", length, stride - 1 - OVERLAP - SQUEEZE), stride), 1)
        patches = node("Min", node("Max", length, across), node("Add", node("Mul", count, stride), OVERLAP))
        starts = node("Min", node("Mul", node("Range", 0, count, 1), stride), node("Sub", patches, across))
        numbers = node("Range", 0, patches, 1)
        tile = node(
            "Min", node("Div", node("Max", node("Sub", numbers, OVERLAP // 2), 0), stride), node("Sub", count, 1)
        )
        pixels = node("Add", node("Unsqueeze", node("Mul", starts, patch), [1]), np.arange(size))
        return node("Mul", patches, [patch]), count, pixels, tile, node("Sub", numbers, node("Gather", starts, tile))

    (height, _, ys, row, down), (width, columns, xs, column, along) = axis(0), axis(1)
    narrow = narrowed(node, width, lambda inner, strip: resized(inner, strip, width, 3, "cubic"), backdrop)
    cut = node("Gather", node("Gather", resized(node, narrow, height, 2, "cubic"), xs, axis=3), ys, axis=2)
    node("Reshape", node("Transpose", cut, perm=[0, 2, 4, 3, 5, 1]), [0, -1, size, size, 3], output=tiles)
    first = node("Mul", node("Add", node("Mul", node("Mul", row, columns), across), down), across)
    rest = node("Add", node("Mul", column, across**2), along)
    node("Reshape", node("Add", node("Unsqueeze", first, [1]), rest), [-1], output=grid)
