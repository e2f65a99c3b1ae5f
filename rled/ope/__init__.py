"""Off-policy evaluation: a policy's value from a Study. docs/estimators.md gives the equations.

Notation: N rows in E episodes and U independent units, A actions; π is the policy that is judged and b the behaviour
that made the log; ρ = π(a|s)/b(a|s); δ = r + γ·V(s′) − V(s) is a row's Bellman residual.
"""
