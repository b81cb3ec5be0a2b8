"""`owencat simulate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from owencat.cat.design import Design
from owencat.cli.options import add_options
from owencat.cli.reporting import command_line, write_report
from owencat.cli.studies import Outputs, Settings, add_bank, add_design, add_outputs, dask_client
from owencat.io.banks import BankOptions
from owencat.studies.options import Drawing, Simulating
from owencat.studies.populations import is_distribution
from owencat.studies.study import Study
from owencat.studies.subscores import has_subscores, measure_subscores, most_retested

_WHOLE_TABLE = 10


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_options(parser, "the study", Simulating)
    add_options(parser, "plausible values", Drawing)
    add_outputs(parser)
    add_design(parser)
    add_bank(parser)


def run(args: Namespace) -> None:
    """Run the simulation, and stream its results so that memory does not grow with them."""
    from owencat.api.adaptive_test import AdaptiveTest

    settings, outputs = Settings(args), Outputs(args)
    options = settings.options_for(Simulating)
    people = Simulating.of(options).examinees
    test = AdaptiveTest(settings.bank, **settings.options_for(BankOptions, Design))
    with dask_client(args) as client, outputs.watching("Simulating", people) as watch:
        study = test.simulate(
            **options,
            **settings.options_for(Drawing),
            trace=outputs.traced,
            keep=False,
            executor=client,
            watchers=[watch],
        )
    subscores = None
    if has_subscores(study) and (count := _people_for_subscores(study)):
        again: dict[str, Any] = options | {"examinees": count, "seed": study.seed}
        subscores = measure_subscores(test.simulate(**again, trace=True))
    outputs.finish(f"Simulation on {settings.bank}", study.summary(), subscores=subscores)
    write_report(
        args,
        study,
        title=f"Simulation on {Path(settings.bank).name}",
        command=command_line("simulate", args, seed=study.seed),
        profile=outputs.profile,
        subscores=subscores,
    )


def _people_for_subscores(study: Study) -> int:
    """How many of the first people to test again, this time keeping their answers."""
    most, given = most_retested(study.engine), study.conditions
    drawn = "population" not in given or is_distribution(given["population"])
    if drawn and not given.keys() & {"priors", "seen"}:
        return min(len(study), most)
    # A table of people may be sorted, so it is taken whole or not at all.
    return len(study) if len(study) <= _WHOLE_TABLE * most else 0
