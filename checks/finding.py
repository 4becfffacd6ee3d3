"""What a check promises, and what it found."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    blocking: bool = False


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    message: str  # One plain sentence, whether it passed or not.
    offenders: list[str] = field(default_factory=list)  # Clip ids, or row ids in an audit.
    blocking: bool = False  # A failure stops later work; otherwise it warns.
