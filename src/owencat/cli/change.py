"""`owencat change`."""

from argparse import ArgumentParser, Namespace

from owencat.api.change import change
from owencat.cli.options import add_json, add_options, given
from owencat.cli.show import print_json, print_table, say_written, show
from owencat.io.output import check_output, write_table
from owencat.io.overwriting import Output
from owencat.io.tables import TableOptions
from owencat.studies.change import Changes, Changing

_PEOPLE_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("before", metavar="BEFORE", help="the earlier results: id, theta and se")
    parser.add_argument("after", metavar="AFTER", help="the later results, on the same scale")
    add_options(parser, "the comparison", Changing)
    add_options(parser, "reading the results", TableOptions, skip={"format"})
    group = parser.add_argument_group("output")
    text = "a row for each person: .csv, .xlsx or .parquet"
    group.add_argument("--out", type=Output, metavar="FILE", help=text)
    add_json(group)


def run(args: Namespace) -> None:
    """Compare two sittings."""
    if args.out:
        check_output(args.out)
    found = change(args.before, args.after, **given(args, Changing), **given(args, TableOptions))
    if args.out:
        write_table(found.frame(), args.out)
    if args.json:
        print_json(found.summary())
    else:
        if not args.out:
            _show_people(found)
        show(found.tables(), found.findings())
    say_written(args, args.out)


def _show_people(found: Changes) -> None:
    people = found.frame().head(_PEOPLE_SHOWN)
    change = "score_change" if found.scale else "change"
    if found.dimensions:  # The scores too would make the table too wide.
        shown = [
            f"{key}_{name}" for name in found.dimensions if name for key in (change, "verdict")
        ]
    else:
        level = "score" if found.scale else "theta"
        shown = [f"{level}_before", f"{level}_after", change, f"{change}_se", "z", "verdict"]
    people = people.select("id", *shown)
    people = people.with_columns(
        people[name].str.replace_all("_", " ") for name in shown if name.startswith("verdict")
    )
    more = len(found.ids) > len(people)
    title = f"The first {len(people)} people (--out FILE writes all)" if more else "People"
    print_table(title, people.columns, people.rows(), 2)
