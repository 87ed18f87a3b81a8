"""The hierarchy fit, which places points in nested frames that follow a spanning tree.

Points live in the upper half-space. A row holds the height y in column 0, and then the position z.
The distance d between two points is given by cosh d = spread / (2 y y'), where spread = |z - z'|^2
+ y^2 + y'^2. See docs/hierarchy.md for an outline of the method.
"""
