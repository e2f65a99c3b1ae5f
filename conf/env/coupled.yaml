_target_: rled.envs.simulated.tables.CoupledTask
# Each null is drawn anew for each task.
decisions: null # in an episode; 0 for no end
actions: null
columns: null
reward: null # normal, or delayed to an exam at the end
effect: null # of the actions on three columns, whose noise is 0.4
hidden: null # how far a type that no column shows changes the actions' rewards
churn: null # whether episodes may end early
log_noise: null # chance of a random action in the environment's own log
expert_error: null # 0 is the planner; at 1 its misjudgement is as large as the effects
episodes: 2000 # roll-outs in a score
noise: 1.0 # scales that of a normal reward
