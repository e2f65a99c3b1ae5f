from types import SimpleNamespace

K = SimpleNamespace(
    habit=1,
    habit_cost=0.0,
    habit_n=3.0,
    floor=0.15,
    fault_b=6.0,
    factor_sd=0.5,
    weights=(0.5, 0.5, 0.5),
    clone_gain=1.0,
    tau=1.0,
    base=0.3,
    pess=0.0,
    gmax=0.999,
    visit=0.0,
    use=1,
    rounds=1,
)
