"""Finite Markov decision processes: their types, exact planning and sampling.

Notation: S states, each a row of D values; A actions; P, the sparse (S·A)×S matrix whose row s·A + a holds
P(·|s,a); r (S, A), the expected reward; γ, the discount; π (S, A), a policy's action probabilities.
"""
