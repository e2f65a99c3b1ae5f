"""Environments: one module each, built from its file in conf/env."""
