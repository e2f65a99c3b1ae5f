"""How good a policy is: exactly on a known MDP, by roll-outs, or by estimates from a log."""
