"""How kernels are compiled. This is the only package that imports numba.

A kernel is a function marked with `entry`, `kernel` or `inline`. It is ordinary Python that never
allocates: Python owns all the memory, and shares it through `structs.Struct`. `mode` lists the ways
in which the same kernels can run.
"""
