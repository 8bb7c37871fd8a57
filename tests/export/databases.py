"""Real SQL engines with their default settings. A server listens in a temporary folder."""

import json
import math
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import metacost_nb as mc
from bench.engines import spark_session

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


class Database:
    """`types` has the engine's name for each kind of column."""

    def __init__(self, dialect, cursor, mark="?", quote='"', **types):
        self.dialect, self._cursor = dialect, cursor
        self.written_for, self._mark, self._quote = dialect, mark, quote
        self.types = {"double": "DOUBLE PRECISION", "real": "REAL", "text": "TEXT"} | types

    def ask(self, statement, *values):
        self._cursor.execute(statement, *values)
        return self._cursor.fetchall() if self._cursor.description else None

    def quoted(self, name):
        return self._quote + name.replace(self._quote, self._quote * 2) + self._quote

    def fill(self, columns, rows, table="cases"):
        """`columns` has each one's type, by name."""
        typed = "".join(f", {self.quoted(n)} {self.types.get(t, t)}" for n, t in columns.items())
        self.ask(f"DROP TABLE IF EXISTS {table}")
        self.ask(f"CREATE TABLE {table} (row_id INTEGER{typed})")
        marks = ", ".join([f"({', '.join([self._mark] * (len(columns) + 1))})"] * len(rows))
        values = [self._storable(v) for at, row in enumerate(rows) for v in (at, *row)]
        self.ask(f"INSERT INTO {table} VALUES {marks}", values)

    def results(self, model, source="cases", **options):
        expression = mc.to_sql(model, **{"dialect": self.written_for} | options)
        return [
            value for (value,) in self.ask(f"SELECT {expression} FROM {source} ORDER BY row_id")
        ]

    def _storable(self, value):
        """Numbers go as text, as they do from a CSV file. MySQL has no NaN."""
        if not isinstance(value, float) or self.dialect == "sqlite":
            return value
        return None if math.isnan(value) and self.dialect == "mysql" else repr(value)


def _program(name, *folders):
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or pytest.skip(f"needs {name}: run scripts/install-test-programs")


@contextmanager
def _served(command, connect, not_ready, stop, **options):
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + 120
            while True:
                try:
                    connection = connect()
                    break
                except not_ready:
                    if server.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        pytest.fail(f"{command[0]} did not start: {log.read().decode()}")
                    time.sleep(0.1)
            with closing(connection):
                yield connection
        finally:
            server.send_signal(stop)
            server.wait()


@contextmanager
def postgresql():
    driver = pytest.importorskip("pg8000")
    initdb = Path(_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if IS_ROOT:  # which PostgreSQL refuses to be
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [initdb, "-D", "data", "-U", "tester", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **options)
        serve = [initdb.with_name("postgres"), "-D", "data", "-k", folder, "-h", "", "-p5432", "-F"]

        def connect():
            socket = f"{folder}/.s.PGSQL.5432"
            return driver.connect("tester", database="postgres", unix_sock=socket)

        with _served(serve, connect, driver.Error, signal.SIGQUIT, **options) as connection:
            connection.autocommit = True
            connection.run("SET jit = off")  # as the manual advises for long expressions
            yield Database("postgresql", connection.cursor(), mark="%s")


@contextmanager
def mysql():
    driver, mysqld = pytest.importorskip("pymysql"), _program("mysqld")
    with tempfile.TemporaryDirectory() as folder:
        common = [mysqld, "--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        common += ["--performance-schema=OFF", "--skip-log-bin", *["--user=root"] * IS_ROOT]
        subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True)
        serve = [*common, "--skip-networking", "--mysqlx=OFF", f"--socket={folder}/socket"]

        def connect():
            return driver.connect(user="root", unix_socket=f"{folder}/socket", autocommit=True)

        with _served(serve, connect, driver.OperationalError, signal.SIGKILL) as connection:
            database = Database("mysql", connection.cursor(), mark="%s", quote="`", real="FLOAT")
            database.ask("CREATE DATABASE tests")
            database.ask("USE tests")
            yield database


@contextmanager
def duckdb():
    with closing(pytest.importorskip("duckdb").connect(config={"threads": 1})) as connection:
        yield Database("duckdb", connection.cursor())


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        yield Database("sqlite", connection.cursor(), text="TEXT COLLATE NOCASE")


class Spark(Database):
    """Its tables are views of rows in the query plan, since a stored one takes seconds to write."""

    def __init__(self, session):
        super().__init__("spark", None, quote="`", double="DOUBLE", real="FLOAT", text="STRING")
        self.session = session

    def ask(self, statement):
        return self.session.sql(statement).collect()

    def fill(self, columns, rows, table="cases"):
        from pyspark.sql import functions

        texts = [
            [str(at), *(None if v is None else str(v) for v in row)] for at, row in enumerate(rows)
        ]
        cells = functions.from_json(functions.lit(json.dumps(texts)), "array<array<string>>")
        frame = self.session.range(1, numPartitions=1).select(functions.explode(cells).alias("row"))
        typed = [
            f"CAST(row[{at}] AS {self.types.get(kind, kind)}) AS {self.quoted(name)}"
            for at, (name, kind) in enumerate(({"row_id": "INT"} | columns).items())
        ]
        frame.selectExpr(*typed).createOrReplaceTempView(table)

    def results(self, model, source="cases", **options):
        expression = mc.to_sql(model, **{"dialect": self.written_for} | options)
        return [
            value for _, value in sorted(self.ask(f"SELECT row_id, {expression} FROM {source}"))
        ]


@contextmanager
def spark():
    pytest.importorskip("pyspark")
    _program("java")
    with spark_session() as session:
        yield Spark(session)
