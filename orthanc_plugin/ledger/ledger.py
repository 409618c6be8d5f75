"""The database, in SQLite or PostgreSQL. The other modules here are its transactions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from orthanc_plugin.errors import CannotRun

P = ParamSpec("P")
T = TypeVar("T")

WRITERS_LOCK = 0x7265_7469_6E61
# A host that dies within a transaction would otherwise keep that lock until TCP gives up.
POSTGRESQL = {
    "connect_timeout": 10,
    "options": "-c idle_in_transaction_session_timeout=30s",
    "tcp_user_timeout": 30_000,
}


class Ledger:
    """Writers take turns, so no transaction has to allow for another."""

    def __init__(self, database: Path | str) -> None:
        """Creates the tables, or brings them to the present format."""
        self.engine = engine_of(database)
        self.name = str(database) if isinstance(database, Path) else "The database"
        try:
            self.write(migrate)
        except CommandError as error:
            raise CannotRun(f"{self.name} was written by a newer release. {error}") from None
        except DBAPIError as error:
            raise CannotRun(f"{self.name} cannot be opened: {cause_of(error)}") from None

    def read(self, query: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        with Session(self.engine) as session:
            return query(session, *args, **kwargs)

    def write(self, change: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        with Session(self.engine.execution_options(writes=True), expire_on_commit=False) as session, session.begin():
            return change(session, *args, **kwargs)

    def scrub(self) -> None:
        """SQLite's write-ahead log would keep what was erased."""
        if self.engine.dialect.name == "sqlite":
            with self.engine.connect() as connection:
                connection.exec_driver_sql("COMMIT")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def cause_of(error: DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]


def engine_of(database: Path | str) -> Engine:
    options: dict[str, Any] = {"hide_parameters": True}  # errors are logged, and parameters hold names
    if isinstance(database, str):
        url = make_url(database).set(drivername="postgresql+psycopg")
        engine = create_engine(url, connect_args=POSTGRESQL, pool_pre_ping=True, **options)
        event.listen(engine, "begin", begin_in_postgresql)
        return engine
    url = URL.create("sqlite", database=str(database))
    engine = create_engine(url, connect_args={"timeout": 60, "isolation_level": None}, **options)
    pragmas = "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON"
    event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    event.listen(engine, "begin", begin_in_sqlite)
    return engine


def begin_in_sqlite(connection: Connection) -> None:
    """The driver would start a transaction only at the first write, after the reads that it rests on."""
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")


def begin_in_postgresql(connection: Connection) -> None:
    if connection.get_execution_options().get("writes"):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})")


def migrations() -> Config:
    config = Config()
    config.set_main_option("script_location", "orthanc_plugin.ledger:migrations")
    return config


def known_formats() -> list[str]:
    return [script.revision for script in ScriptDirectory.from_config(migrations()).walk_revisions()]


def migrate(session: Session) -> None:
    config = migrations()
    config.attributes["connection"] = session.connection()
    command.upgrade(config, "head")
