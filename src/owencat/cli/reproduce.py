"""`owencat reproduce`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from owencat.cli.options import add_json, add_options, given
from owencat.cli.reporting import add_report, check_report, command_line, write_report
from owencat.cli.show import print_json, show
from owencat.studies.reproduce import Reproducing, reproduce


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_options(parser, "the studies", Reproducing)
    add_report(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    """Show the papers' figures beside ours."""
    check_report(args)
    found = reproduce(**given(args, Reproducing))
    if args.json:
        print_json(found.summary())
    else:
        for title, findings, table in found.parts.values():
            show([replace(table, title=title)], findings)
    write_report(args, found, command=command_line("reproduce", args))
