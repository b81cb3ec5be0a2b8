"""`owencat score`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from owencat.cat.design import Scoring
from owencat.cat.responses import Responses
from owencat.cat.results import Rows
from owencat.cli.options import add_options
from owencat.cli.studies import Outputs, Settings, add_bank, add_outputs, add_responses
from owencat.io.banks import BankOptions
from owencat.studies.options import Conditioning, Rescoring
from owencat.studies.subscores import MOST_SAMPLED, measure_subscores


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_options(parser, "scoring", Scoring)
    add_options(parser, "running", Rescoring)
    add_options(parser, "plausible values", Conditioning)
    add_outputs(parser, trace=False)
    text = "add lz*, which is low for answers that do not hang together, and its p"
    parser.add_argument("--person-fit", action="store_true", help=text)
    add_bank(parser)
    add_responses(parser)


def run(args: Namespace) -> None:
    """Score every answer given."""
    from owencat.api.adaptive_test import score
    from owencat.api.inputs import bank_from

    settings, outputs = Settings(args), Outputs(args)
    options = settings.options_for(BankOptions, Scoring, Rescoring, Conditioning)
    bank = bank_from(settings.bank, options)
    responses = settings.read_responses(bank)
    with outputs.watching("Scoring", len(responses)) as watch:
        watcher = _adding_person_fit(watch, responses) if args.person_fit else watch
        study = score(bank, responses, **options, keep=False, watchers=[watcher])
    subscores = measure_subscores(study, responses, MOST_SAMPLED)
    outputs.finish(f"Scores of {args.responses}", study.summary(), subscores=subscores)


def _adding_person_fit(
    watch: Callable[[Rows], None], responses: Responses
) -> Callable[[Rows], None]:
    from owencat.diagnostics.person_fit import with_person_fit

    return lambda rows: watch(with_person_fit(rows, responses))
