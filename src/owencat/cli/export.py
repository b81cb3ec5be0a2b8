"""`owencat export`."""

from argparse import ArgumentParser, Namespace

from owencat.cli.options import add_options, given
from owencat.cli.show import say_written
from owencat.common.errors import InputError, notice, some
from owencat.io.output import check_destination, check_output
from owencat.io.overwriting import Output, check_input
from owencat.io.serving_options import Storing
from owencat.server.options import EXPORTS, ExportOptions

_FLAGS = {part: "out" if part == "results" else part for part in EXPORTS}


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("test", metavar="TEST", help="the file that was served, or the test's name")
    group = parser.add_argument_group("output: .csv, .xlsx, .parquet or .json")
    for part, meaning in EXPORTS.items():
        group.add_argument(f"--{_FLAGS[part]}", type=Output, metavar="FILE", help=meaning)
    add_options(parser, "which attempts and items", ExportOptions)
    add_options(parser, "the database", Storing)


def run(args: Namespace) -> None:
    """Write what is asked for, all as of one moment. The server may be running."""
    from owencat.io.serving_settings import hosting_of, read_settings
    from owencat.server.database import Database, reporting_database_errors
    from owencat.server.exports import check_export, write_export
    from owencat.server.records import Records

    wanted = {part: path for part, flag in _FLAGS.items() if (path := getattr(args, flag))}
    if not wanted:
        raise InputError("say what to write, as in --out results.xlsx or --responses responses.csv")
    stored, serving = read_settings(args.test)
    for source in (args.test, stored.get("bank"), serving.get("roster")):
        if isinstance(source, str):
            check_input(source)
    for part, path in wanted.items():
        (check_destination if part == "design" else check_output)(path)
    options = ExportOptions.of(given(args, ExportOptions))
    address = hosting_of([args.test], given(args, Storing)).db or ""
    with (
        reporting_database_errors(address),
        Database(address, create=False) as database,
        database.reading() as connection,
    ):
        records = Records(database, connection, serving["name"], options)
        for part in wanted:
            check_export(records, part)
        if changed := records.changed_items():
            notice(
                f"These questions, or their keys, differ between versions: {some(changed)}. "
                "--version N takes one version; --new-keys applies a key that alone was corrected."
            )
        for part, path in wanted.items():
            write_export(records, part, path)
    say_written(args, *wanted.values())
