"""The maintenance commands: backup, restore and doctor."""

from pathlib import Path
from typing import Annotated

import typer

from raterlens_cli.installation import DataDirectoryOption, convert_setup_errors, open_store


def back_up_installation(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")],
    with_originals: Annotated[
        bool, typer.Option("--with-originals", help="Also save the uploaded files, which name the raters.")
    ] = False,
    data_dir: DataDirectoryOption = None,
) -> None:
    """Back up the database, the data sets, the results and the keys. The server may be running."""
    from raterlens_backend.operations.backup import create_backup

    store = open_store(data_dir, migrate=False, must_exist=True)
    with convert_setup_errors():
        manifest = create_backup(store, file, with_originals)
    typer.echo(f"Saved to {file} (data sets: {manifest.datasets}). It holds the keys, so keep it private.")


def restore_installation(
    file: Annotated[Path, typer.Argument(help="A file that `raterlens backup` wrote.")],
    keep_dossier_links: Annotated[
        bool,
        typer.Option(
            "--keep-dossier-links",
            help="Do not revoke the links to shared dossiers. Only if none was revoked since the backup, as in a move.",
        ),
    ] = False,
    data_dir: DataDirectoryOption = None,
) -> None:
    """Restore a backup into an empty installation, which may use a different database system."""
    from raterlens_backend.operations import restore

    store = open_store(data_dir, migrate=False)
    with convert_setup_errors():
        manifest = restore.restore_backup(store, file, keep_dossier_links)
    typer.echo(
        f"Restored the backup of {manifest.created_at:%Y-%m-%d %H:%M} UTC to {store.directory.root} "
        f"(data sets: {manifest.datasets})."
    )
    if not keep_dossier_links:
        typer.echo("Any links to shared dossiers are revoked, because the backup lacks later revocations.")


def diagnose_installation(data_dir: DataDirectoryOption = None) -> None:
    """Check the directories, the database, Redis, the workers and the models. Exit with status 1 if a check fails."""
    from raterlens_backend.operations.doctor import check_installation

    statuses = set()
    for check in check_installation(open_store(data_dir, migrate=False, must_exist=True)):
        typer.echo(f"{check.status:8}{check.subject:16}{check.text}")
        statuses.add(check.status)
    raise typer.Exit(int("fault" in statuses))
