_target_: rled.envs.simulated.amounts.DoseTask
# Each null is drawn anew for each task.
decisions: null # in an episode; 0 for no end
response: null # peaked, saturating or flat
columns: null
reward: null # normal, rare, heavy or delayed
effect: null # of the actions, against a noise of 1; 0 for none
hidden: null # spread of a difference between episodes that no column shows
churn: null # whether episodes may end early
log_noise: null # how widely the doses scatter in the environment's own log
expert_error: null # 0 is the planner; at 1 its misjudgement is as large as the effects
episodes: 2000 # roll-outs in a score
noise: 1.0 # scales that of a normal reward
