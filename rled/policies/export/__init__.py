"""A policy as ONNX or SQL, which takes the same actions as `predict`."""

from pathlib import Path

from rled.data.schema import Schema
from rled.errors import RledError
from rled.features.coding import Coding
from rled.files import replacing
from rled.policies.coding import CodedPolicy
from rled.policies.export.onnx_graph import to_onnx
from rled.policies.export.shared import cannot_express
from rled.policies.export.sql import to_sql
from rled.policies.kinds import GreedyPolicy, Policy
from rled.policies.scorers import Scorer


def export(path: str, policy: Policy, schema: Schema) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".onnx", ".sql"):
        raise RledError(f"{path}: the name must end in .onnx or .sql")
    if "action" in map(str.lower, schema.names):
        raise RledError("a state column is called 'action', as the output is; rename it and fit again")
    if not (
        isinstance(policy, CodedPolicy) and isinstance(policy.policy, GreedyPolicy) and policy.policy.tie_seed is None
    ):
        raise cannot_express(suffix[1:].upper(), "this learner's way of breaking ties, or its file's format 1")
    parts: tuple[Schema, Coding, Scorer] = schema, policy.coding, policy.policy.scorer
    content = to_onnx(*parts) if suffix == ".onnx" else to_sql(*parts).encode()
    with replacing(path) as file:
        file.write(content)
