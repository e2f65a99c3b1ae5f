"""Boosted Bellman residual minimisation with demonstrations (Piot, Geist and Pietquin, 2014)."""
