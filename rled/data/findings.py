"""What a user should know about a log or an estimate, in a form that code can act on."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum


class Severity(IntEnum):
    """What a finding does to a verdict. Each level includes those before it."""

    WARNS = 0
    WITHHOLDS_BETTER = 1
    WITHHOLDS_VERDICT = 2


@dataclass(frozen=True)
class Finding:
    """`code` names the kind, and `subject` the column or policy. `message` states the problem, and `advice` goes on."""

    code: str
    severity: Severity
    subject: str
    message: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.message}. {self.advice}" if self.advice else self.message


def texts_of(findings: Iterable[Finding]) -> list[str]:
    """The public form of findings, each once."""
    return list(dict.fromkeys(map(str, findings)))


def superseded(findings: Iterable[Finding], newer: Iterable[Finding]) -> list[Finding]:
    """With each of the `newer` in place of those that have its code."""
    by_code = {finding.code: finding for finding in newer}
    return [by_code.get(finding.code, finding) for finding in findings]
