"""Pure numerics on arrays. There is one tool for each job, and each takes a batch of problems.

A root                           roots.solve_increasing, or first_integer on whole numbers
A maximum in one variable        maxima.maximise, which needs no derivatives
A maximum in several             newton.ascend
Equations to meet, or nearly     least_squares.levenberg_marquardt
A mixture's weights              mixture_weights.solve_weights
An integral                      quadrature.resolve, from the edges of a ladder or of meshes.py
Values between values            polynomials.py; interpolation.py for a whole table's columns
"""
