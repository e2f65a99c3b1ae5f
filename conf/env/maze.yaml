_target_: rled.envs.finite.everyday.Maze
gamma: 0.95
slip: 0.2 # chance of a step in a random direction
