"""`owencat serve`."""

from argparse import ArgumentParser, Namespace

from owencat.cat.design import FUNCTIONS, Design
from owencat.cli.options import add_options, given
from owencat.common.errors import InputError, printable, some
from owencat.content.demo import DEMO
from owencat.io.banks import BankOptions
from owencat.io.serving_options import Giving, Hosting


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("tests", metavar="TEST", nargs="*", help="design files, or banks")
    parser.add_argument("--design", metavar="FILE.toml", help="options for a bank; flags win")
    parser.add_argument("--demo", action="store_true", help="serve the built-in arithmetic test")
    parser.add_argument("--check", action="store_true", help="check everything, and stop there")
    add_options(parser, "the server", Hosting)
    add_options(parser, "giving the test", Giving)
    add_options(parser, "the design", Design, skip=FUNCTIONS)
    add_options(parser, "reading the bank", BankOptions)


def run(args: Namespace) -> None:
    """Check the tests, store them, and serve until stopped."""
    from owencat.api.exam import read_exam
    from owencat.io.serving_settings import hosting_of
    from owencat.server.launch import check_tests, serve
    from owencat.server.publishing import prepare

    options = given(args, Design) | given(args, BankOptions) | given(args, Giving)
    sources = [*args.tests, *([DEMO] if args.demo else [])]
    if args.design:
        if len(sources) > 1 or args.demo:
            raise InputError("--design is for one bank; name several design files without it")
        sources, options = [args.design], options | ({"bank": sources[0]} if sources else {})
    if not sources:
        raise InputError("name a design file or a bank of questions, or give --demo")
    hosting = hosting_of(sources, given(args, Hosting))
    prepared_tests = [prepare(read_exam(source, **options)) for source in sources]
    check_tests(prepared_tests)
    if not args.check:
        serve(prepared_tests, hosting)
        return
    for prepared in prepared_tests:
        exam = prepared.exam
        counts = f"{len(exam.questions):,} questions, up to {exam.most_items:,} a test"
        names = exam.test.bank.dimensions
        abilities = f"; the abilities are {some(names, len(names))}" if names else ""
        print(printable(f"{exam.name}: {counts}{abilities}"))
