"""The hierarchy fit: points placed in frames that follow a tree. See docs/hierarchy.md.

Points live in the upper half-space. A row is the height y, then the position z, and
cosh d = spread / (2 y y'), where spread = |z - z'|^2 + y^2 + y'^2.
"""
