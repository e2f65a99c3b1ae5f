import pandas as pd

from rled.reporting.tables import latex


def test_users_words_stay_text_in_latex():
    lines = latex(pd.DataFrame({"algo": [r"[a_b] 5% & \input{x}"], "seed": [3], "loss": [0.12345]})).splitlines()
    assert lines[:2] == ["% seed=3", r"\begin{tabular}{lr}"]
    assert lines[5] == r"{[a\_b] 5\% \& \textbackslash{}input\{x\}} & {0.123} \\"
