"""What MWAL, LPAL and the projection method share.

Notation: k reward features φ(s) in [−1, 1]; μ(π) = E[Σ_t γᵗ·φ(s_t)], a policy's feature expectations; μ̂_E, the
expert's, as estimated from m trajectories; w, weights on the features; v*, the value of the game between w and π.
"""
