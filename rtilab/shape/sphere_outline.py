from rtilab.stack.spheres.outline import whole_boxes

__all__ = ["whole_boxes"]
