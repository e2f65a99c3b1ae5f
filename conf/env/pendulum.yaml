_target_: rled.envs.simulated.control.Pendulum
gamma: 0.99 # for the learners; the score is the undiscounted return
episodes: 20 # roll-outs in a score
