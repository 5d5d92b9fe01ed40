"""Local regression on arrays. Importing a module of this folder loads numba.

Points are held one predictor a row (predictors x points), so that loops run along memory.
"""
