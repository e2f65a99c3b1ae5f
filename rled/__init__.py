"""Decision policies from a few expert demonstrations and a log, with no simulator."""

__version__ = "0.1.0"
