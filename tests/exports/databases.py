"""Running an exported query in SQLite, DuckDB and a PostgreSQL server of the tests' own."""

import contextlib
import os
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest

TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN"}


@contextlib.contextmanager
def postgres_server():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        assert not os.environ.get("CI"), "PostgreSQL is not installed"
        yield None
        return
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tests", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F -c jit=off", "start")
        try:
            with psycopg.connect(host="127.0.0.1", port=port, user="tests", dbname="postgres", autocommit=True) as link:
                yield link
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Databases:
    def __init__(self, postgres):
        self.postgres = postgres

    def run(self, dialect, query, table, keep_nan=False):
        """The result on a table `states` with the frame's own types, in its order. A gap is NULL unless `keep_nan`."""
        if dialect == "postgres" and self.postgres is None:
            pytest.skip("PostgreSQL is not installed")
        table = table.assign(row=range(len(table)))
        link = {"sqlite": lambda: sqlite3.connect(":memory:"), "duckdb": duckdb.connect}.get(
            dialect, lambda: self.postgres
        )()
        columns = ", ".join(
            f'"{name.replace(chr(34), 2 * chr(34))}" {TYPES.get(table[name].dtype.kind, "TEXT")}' for name in table
        )
        link.execute("DROP TABLE IF EXISTS states")
        link.execute(f"CREATE TABLE states ({columns})")
        rows = [
            [
                None if pd.isna(cell) and not (keep_nan and table[name].dtype.kind == "f") else cell
                for name, cell in row.items()
            ]
            for row in table.astype(object).to_dict("records")
        ]
        marks = f"({', '.join(['%s' if dialect == 'postgres' else '?'] * table.shape[1])})"
        link.execute(
            f"INSERT INTO states VALUES {', '.join([marks] * len(rows))}", [cell for row in rows for cell in row]
        )
        cursor = link.execute(query)
        result = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])
        return result.loc[:, ~result.columns.duplicated()].sort_values("row").reset_index(drop=True)
