"""Triangles in the layout that the kernels read: sixteen to a leaf, under a tree of boxes.

A node holds the boxes of up to sixteen children, which are neighbours in their array. Unused lanes
hold NaN, which fails every comparison.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from envloom.kernels.caching import kernel
from envloom.kernels.raycast.lanes import WIDTH

CORNER = 8  # numbers: its place, its normal and its place in a texture
MESH = np.dtype(
    [
        *((name, np.int32) for name in ("first_leaf", "leaves", "first_node", "root")),
        *((name, np.float32, 3) for name in ("centre", "half")),
    ]
)


class Surface(NamedTuple):
    """Triangles whose corners run anticlockwise, seen from outside."""

    faces: np.ndarray  # [triangle, corner]: a row of each of the others
    vertices: np.ndarray
    normals: np.ndarray
    places: np.ndarray  # in a texture


class Meshes(NamedTuple):
    table: np.ndarray  # a mesh that is not held has no leaves
    points: np.ndarray  # [leaf, corner, axis, lane]
    corners: np.ndarray  # [triangle, corner, CORNER]: a triangle's numbers together, for shading
    boxes: np.ndarray  # [node, low or high, axis, lane]
    children: np.ndarray  # [node]: its first child, or `~` of its first leaf


def pack(surfaces: Mapping[int, Surface], slots: int) -> tuple[Meshes, dict[int, np.ndarray]]:
    """The surfaces, each in its slot of the table, and the order in which their faces are kept."""
    table, leaves = np.zeros(slots, MESH), 0
    children: list[int] = []
    for slot, surface in surfaces.items():
        count = -(-len(surface.faces) // WIDTH)
        first_node = level = len(children)
        children += [~leaf for leaf in range(leaves, leaves + count, WIDTH)]
        while len(children) - level > 1:
            level, parents = len(children), range(level, len(children), WIDTH)
            children += parents
        table[slot] = leaves, count, first_node, level, 0, 0
        leaves += count
    meshes = Meshes(
        table,
        np.full((leaves, 3, 3, WIDTH), np.nan, np.float32),
        np.zeros((leaves * WIDTH, 3, CORNER), np.float32),
        np.full((len(children), 2, 3, WIDTH), np.nan, np.float32),
        np.array(children, np.int32),
    )
    orders = {slot: _order(each.vertices[each.faces]) for slot, each in surfaces.items()}
    for slot, surface in surfaces.items():
        fit(meshes, slot, surface._replace(faces=surface.faces[orders[slot]]))
    return meshes, orders


def fit(meshes: Meshes, slot: int, surface: Surface) -> None:
    """Moves a slot's triangles to where the surface has them. Its faces are in the kept order."""
    numbers = (np.ascontiguousarray(each, np.float32) for each in surface[1:])
    _fit(*meshes, slot, np.ascontiguousarray(surface.faces, np.int32), *numbers)


def _order(triangles: np.ndarray) -> np.ndarray:
    """Halves the triangles again and again, so that neighbours are alike in place and in size."""
    ends = np.hstack([triangles.min(1), triangles.max(1)])
    count = len(ends)
    order, run = np.arange(count), 1 << (count - 1).bit_length()
    while run > WIDTH:
        starts, runs, sorted_ends = np.arange(0, count, run), np.arange(count) // run, ends[order]
        spread = np.maximum.reduceat(sorted_ends, starts) - np.minimum.reduceat(sorted_ends, starts)
        order = order[np.lexsort((ends[order, spread.argmax(1)[runs]], runs))]
        run //= 2
    return order


@kernel
def _fit(
    table: np.ndarray, points: np.ndarray, corners: np.ndarray, boxes: np.ndarray,
    children: np.ndarray, slot: int,
    faces: np.ndarray, vertices: np.ndarray, normals: np.ndarray, places: np.ndarray,
) -> None:  # fmt: skip
    mesh = table[slot]
    for leaf in range(mesh.leaves):
        for axis in range(3):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for lane in range(min(WIDTH, len(faces) - leaf * WIDTH)):
                numbers = corners[(mesh.first_leaf + leaf) * WIDTH + lane]
                for corner in range(3):
                    row = faces[leaf * WIDTH + lane, corner]
                    at = points[mesh.first_leaf + leaf, corner, axis, lane] = vertices[row, axis]
                    low, high = min(low, at), max(high, at)
                    numbers[corner, axis], numbers[corner, 3 + axis] = at, normals[row, axis]
                    if axis < 2:
                        numbers[corner, 6 + axis] = places[row, axis]
            node = mesh.first_node + leaf // WIDTH
            boxes[node, 0, axis, leaf % WIDTH], boxes[node, 1, axis, leaf % WIDTH] = low, high
    parent = mesh.first_node + (mesh.leaves + WIDTH - 1) // WIDTH
    for node in range(mesh.first_node, mesh.root + 1):
        if parent < mesh.root and node == children[parent + 1]:
            parent += 1
        for axis in range(3):
            low, high = boxes[node, 0, axis, 0], boxes[node, 1, axis, 0]
            for lane in range(1, WIDTH):
                if boxes[node, 0, axis, lane] < low:
                    low = boxes[node, 0, axis, lane]
                if boxes[node, 1, axis, lane] > high:
                    high = boxes[node, 1, axis, lane]
            if node == mesh.root:
                mesh.centre[axis], mesh.half[axis] = (low + high) / 2, (high - low) / 2
            else:
                lane = node - children[parent]
                boxes[parent, 0, axis, lane], boxes[parent, 1, axis, lane] = low, high
