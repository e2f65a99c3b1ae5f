"""What both exports need to know."""

import numpy as np

from rled.arrays import Floats
from rled.data.schema import UNSEEN, Column, Schema, is_masked
from rled.errors import RledError
from rled.io.cells.cells import MISSING_LABELS

NOT_ON_OFFER = -1e300


def cannot_express(language: str, what: str) -> RledError:
    return RledError(
        f"{language} cannot express {what}; make rules of the policy with `rled simplify`, and export those"
    )


def missing_code(column: Column) -> float:
    """The code that an empty or null text gets."""
    codes = [code for code, text in enumerate(column.categories or ()) if text.lower() in MISSING_LABELS]
    return float(codes[0]) if codes else UNSEEN


def named_codes(column: Column) -> dict[str, int]:
    """The code of each text that the policy tells from an unseen one."""
    codes = {name: code for code, name in enumerate(column.categories or ()) if not is_masked(name)}
    return codes | {"": int(missing_code(column))}


def stage_offsets(schema: Schema) -> Floats:
    """For each stage and action, 0 or NOT_ON_OFFER. No rows if there are no stages."""
    stages = schema.horizon.stages if schema.horizon else ()
    return np.array(
        [np.where(np.isin(np.arange(schema.n_actions), stage.actions), 0, NOT_ON_OFFER) for stage in stages]
    )


def first_stage_of(schema: Schema, position: int) -> int:
    """The first stage, from 1 up, that knows a column."""
    stages = schema.horizon.stages if schema.horizon and position != schema.step_column else ()
    return 1 + sum(stage.n_known <= position for stage in stages)
