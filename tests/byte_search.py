"""Search the bytes of a data directory and of its database's files."""

from pathlib import Path

from raterlens_backend.storage.data_directory import list_tree_files
from raterlens_backend.storage.store import Store

DATABASE_DIRECTORY_QUERY = """
    SELECT current_setting('data_directory'), oid FROM pg_database WHERE datname = current_database()
"""


def find_files_containing(store: Store, texts: list[str], *extra_directories: Path) -> list[Path]:
    directories = [store.directory.root, *extra_directories]
    if not store.is_sqlite:
        with store.engine.connect() as connection:
            connection.exec_driver_sql("CHECKPOINT")
            cluster_directory, database_oid = connection.exec_driver_sql(DATABASE_DIRECTORY_QUERY).one()
        directories.append(Path(cluster_directory, "base", str(database_oid)))
    return [path for directory in directories for path in list_tree_files(directory) if _contains_text(path, texts)]


def _contains_text(path: Path, texts: list[str]) -> bool:
    try:
        content = path.read_bytes()
    except FileNotFoundError:  # SQLite deletes its write-ahead log when the last connection closes
        return False
    return any(text.encode() in content for text in texts)
