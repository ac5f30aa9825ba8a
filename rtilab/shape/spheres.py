from rtilab.stack.spheres.finding import Sphere, find_spheres

__all__ = ["Sphere", "find_spheres"]
