"""`owencat export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from owencat.cli.options import add_options, given
from owencat.core.errors import InputError
from owencat.files.output import check_destination, check_output
from owencat.questions.options import Storing
from owencat.server.options import EXPORTS, Selecting

_FLAGS = {part: "out" if part == "results" else part for part in EXPORTS}


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("test", metavar="TEST", help="the file that was served, or the test's name")
    group = parser.add_argument_group("output: .csv, .xlsx, .parquet or .json")
    for part, meaning in EXPORTS.items():
        group.add_argument(f"--{_FLAGS[part]}", metavar="FILE", help=meaning)
    add_options(parser, "which attempts and items", Selecting)
    add_options(parser, "the database", Storing)


def run(args: Namespace) -> None:
    """Write what is asked for, all as of one moment. The server may be running."""
    from owencat.questions.exam import read_settings
    from owencat.server.database import Database, refusing_faults
    from owencat.server.exports import write_export
    from owencat.server.launch import hosting_of
    from owencat.server.records import Records

    wanted = {part: path for part, flag in _FLAGS.items() if (path := getattr(args, flag))}
    if not wanted:
        raise InputError("say what to write, as in --out results.xlsx or --responses responses.csv")
    stored, serving = read_settings(args.test)
    sources = (args.test, stored.get("bank"), serving.get("roster"))
    taken = [Path(source).resolve() for source in sources if isinstance(source, str)]
    for part, path in wanted.items():
        (check_destination if part == "design" else check_output)(path)
        if Path(path).resolve() in taken:
            raise InputError(f"{path}: this would overwrite another of the command's files")
        taken.append(Path(path).resolve())
    selecting = Selecting.of(given(args, Selecting))
    address = hosting_of([args.test], given(args, Storing)).db or ""
    with (
        refusing_faults(address),
        Database(address, create=False) as database,
        database.reading() as connection,
    ):
        records = Records(database, connection, serving["name"], selecting)
        for part, path in wanted.items():
            write_export(records, part, path)
            print(f"Wrote {path}")
