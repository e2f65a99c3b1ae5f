"""Print the sizes that MWAL's theory asks for, to come within epsilon of the best gain over the expert."""

import argparse
import json

_WORDS = {
    "epsilon_prime": "epsilon' (Equation 5)",
    "epsilon_H": "epsilon_H, the error of cutting trajectories short",
    "rounds_as_printed": "T, rounds (Equation 2 as printed)",
    "rounds": "T, rounds (with Corollary 1 corrected)",
    "trajectories": "m, expert trajectories (Equation 3)",
    "horizon": "H, steps in each trajectory",
    "known_count": "K, visits that make a pair known (Lemma 6)",
    "model_trajectories": "m, trajectories to estimate the dynamics (Lemma 6)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--epsilon", type=float, required=True, help="the shortfall in value to allow")
    parser.add_argument("--delta", type=float, default=0.05, help="the chance of failure to allow (0.05)")
    parser.add_argument("--gamma", type=float, default=0.99, help="the discount (0.99)")
    parser.add_argument("-k", "--features", type=int, required=True, metavar="K", help="the number of reward features")
    errors = parser.add_argument_group("errors that use up part of epsilon")
    errors.add_argument("--epsilon-h", type=float, metavar="E", help="of cutting trajectories short (epsilon/8)")
    for letter, source in ("r", "the reward's representation"), ("p", "planning"), ("f", "feature expectations"):
        errors.add_argument(f"--epsilon-{letter}", type=float, default=0.0, metavar="E", help=f"of {source} (0)")
    model = parser.add_argument_group("unknown dynamics, where Lemma 6 takes epsilon as the error of each transition")
    model.add_argument("--states", type=int, metavar="S", help="the number of states")
    model.add_argument("--actions", type=int, metavar="A", help="the number of actions")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(options: argparse.Namespace) -> None:
    from rled.algos.apprenticeship.sizes import Goal
    from rled.settings import build

    flags = ("epsilon", "delta", "gamma", "features", "epsilon_h", "epsilon_r", "epsilon_p", "epsilon_f")
    values = {flag: getattr(options, flag) for flag in (*flags, "states", "actions")}
    sizes = build(Goal, values).sizes()
    if options.json:
        print(json.dumps(sizes))
        return
    width = max(len(_WORDS[key]) for key in sizes)
    for key, size in sizes.items():
        print(f"{_WORDS[key]:{width}}  {size:{',' if isinstance(size, int) and size < 1e15 else '.4g'}}")
