"""`owencat report`."""

from argparse import ArgumentParser, Namespace

from owencat.cat.design import Scoring
from owencat.cli.options import add_options, given
from owencat.cli.show import say_written
from owencat.common.display import counted
from owencat.common.errors import InputError
from owencat.io.overwriting import Output
from owencat.io.tables import TableOptions
from owencat.studies.change import Changing


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    text = "a row for each person, as --out writes it in score, replay or export"
    parser.add_argument("results", metavar="RESULTS", help=text)
    text = "results of an earlier sitting, matched by id; repeat the flag for more, oldest first"
    parser.add_argument("--earlier", action="append", default=[], metavar="FILE", help=text)
    text = "the test's design file, for its title, scale, bands and cuts"
    parser.add_argument("--design", metavar="FILE", help=text)
    parser.add_argument("--title", metavar="TEXT", help="the heading of each page")
    text = "a paragraph of your own to end each page"
    parser.add_argument("--note", default="", metavar="TEXT", help=text)
    group = parser.add_argument_group("output")
    text = "one .html file with everyone's pages, for printing"
    group.add_argument("--out", type=Output, metavar="FILE", help=text)
    text = "a folder with a file for each person, for sending"
    group.add_argument("--folder", type=Output, metavar="FOLDER", help=text)
    others = Scoring.model_fields.keys() - {"scale", "bands", "cuts"}
    add_options(parser, "in place of the design's", Scoring, skip=others)
    add_options(parser, "matching people", Changing, skip=["confidence", "scale", "carried"])
    add_options(parser, "reading the results", TableOptions, skip=["format"])


def run(args: Namespace) -> None:
    """Write each person's page."""
    from owencat.api.person_reports import person_reports

    if not (args.out or args.folder):
        raise InputError("say where to write, as in --out reports.html or --folder reports")
    files = person_reports(
        args.results,
        args.out,
        **{name: getattr(args, name) for name in ("folder", "earlier", "design", "title", "note")},
        **(given(args, Scoring) | given(args, Changing)),
        **given(args, TableOptions),
    )
    say_written(args, args.out, args.folder and f"{counted(len(files), 'file')} in {args.folder}")
