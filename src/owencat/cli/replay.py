"""`owencat replay`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from owencat.cat.design import Design
from owencat.cli.options import add_options, given
from owencat.cli.reporting import command_line, write_report
from owencat.cli.studies import (
    Outputs,
    Settings,
    add_bank,
    add_design,
    add_outputs,
    add_responses,
    dask_client,
)
from owencat.common.errors import InputError
from owencat.io.banks import BankOptions
from owencat.io.deck import read_deck
from owencat.studies.options import Conditioning, Replaying
from owencat.studies.subscores import measure_subscores


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_options(parser, "the study", Replaying)
    add_options(parser, "plausible values", Conditioning)
    add_outputs(parser)
    add_design(parser)
    add_bank(parser)
    add_responses(parser)
    parser.add_argument("--deck", metavar="FILE", help="run a BAZES2 or BAZES3 job of Urry's")


def run(args: Namespace) -> None:
    """Tailor each person's test from their own answers."""
    from owencat.api.adaptive_test import AdaptiveTest
    from owencat.api.analyses import agreement

    if args.deck:
        _run_deck(args)
        return
    settings, outputs = Settings(args), Outputs(args)
    test = AdaptiveTest(settings.bank, **settings.options_for(BankOptions, Design))
    responses = settings.read_responses(test.bank)
    with dask_client(args) as client, outputs.watching("Replaying", len(responses)) as watch:
        study = test.replay(
            responses,
            **settings.options_for(Replaying, Conditioning),
            trace=outputs.traced,
            keep=False,
            executor=client,
            watchers=[watch],
        )
        found = agreement(test, responses, **settings.options_for(Replaying))
    subscores = measure_subscores(found.study)
    title = f"Replay of {args.responses}"
    outputs.finish(title, study.summary(), agreement=found, subscores=subscores)
    write_report(
        args,
        study,
        title=f"Replay of {Path(args.responses).name} on {Path(settings.bank).name}",
        command=command_line("replay", args),
        profile=outputs.profile,
        agreement=found,
        subscores=subscores,
    )


def _run_deck(args: Namespace) -> None:
    import polars as pl

    from owencat.api.adaptive_test import AdaptiveTest

    if args.bank or args.design:
        raise InputError("a deck holds its own bank, responses and design; name nothing else")
    command, args.responses = command_line("replay", args), args.deck
    jobs, outputs = read_deck(args.deck, getattr(args, "encoding", None)), Outputs(args)
    if args.report and len(jobs) > 1:
        raise InputError(f"{args.deck}: a report is of one job, and this deck has {len(jobs)}")
    summaries = []
    with outputs.watching("Replaying", sum(len(job.responses) for job in jobs)) as watch:
        for number, job in enumerate(jobs, 1):
            responses = job.responses
            if len(jobs) > 1 and responses.people is not None:
                responses = replace(
                    responses, people=responses.people.with_columns(job=pl.lit(number))
                )
            test = AdaptiveTest(job.bank, **(job.design | given(args, Design)))
            options = given(args, Replaying) | given(args, Conditioning)
            study = test.replay(responses, **options, trace=outputs.traced, watchers=[watch])
            summaries.append((job.title, study.summary()))
    outputs.finish_all(summaries)
    if args.report:
        write_report(args, study, title=job.title, command=command)
