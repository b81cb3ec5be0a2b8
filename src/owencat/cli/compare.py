"""`owencat compare`."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from owencat.cat.design import Design
from owencat.cli.options import add_json, add_options
from owencat.cli.reporting import add_report, check_report, command_line, write_report
from owencat.cli.show import print_json, progress, say_written, show
from owencat.cli.studies import BANK_HELP, Settings, add_design, dask_client
from owencat.common.errors import InputError, did_you_mean
from owencat.io.banks import BankOptions
from owencat.io.design import is_design
from owencat.io.output import check_output, write_table
from owencat.io.overwriting import Output
from owencat.studies.options import Simulating


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("banks", metavar="BANK...", nargs="*", help=BANK_HELP)
    group = parser.add_argument_group("what to compare: every combination, against the first")
    text = "a design file; give the flag once for each"
    group.add_argument("--design", metavar="FILE.toml", action="append", help=text)
    text = "values of one option, as max_items=10,20,30. Put ; between values that hold commas"
    group.add_argument("--sweep", metavar="OPTION=A,B", action="append", help=text)
    text = "find the length that matches the whole bank as a fixed form. Default: yes"
    group.add_argument("--fixed-form", action=BooleanOptionalAction, default=SUPPRESS, help=text)
    text = "find what a battery's joint test saves beside separate tests. Default: yes"
    group.add_argument(
        "--separate-tests", action=BooleanOptionalAction, default=SUPPRESS, help=text
    )
    add_options(parser, "the study", Simulating)
    group = parser.add_argument_group("output")
    group.add_argument(
        "--out", type=Output, metavar="FILE", help="a row for each test and statistic"
    )
    add_report(group)
    add_json(group)
    add_design(parser)
    add_options(parser, "reading the banks", BankOptions)


def run(args: Namespace) -> None:
    """Give every combination of bank, design and swept value to the same people."""
    from owencat.api.analyses import compare

    if args.out:
        check_output(args.out)
    check_report(args)
    if designs := [name for name in args.banks if is_design(name)]:
        args.banks = [name for name in args.banks if name not in designs]
        args.design = [*designs, *(args.design or [])]
    tests, options = _build_tests(args)
    people = Simulating.of(options).examinees
    with (
        dask_client(args) as client,
        progress("Comparing", people and people * len(tests)) as advance,
    ):
        found = compare(
            tests,
            fixed_form=getattr(args, "fixed_form", True),
            separate_tests=getattr(args, "separate_tests", True),
            # Whoever sweeps the correlations asks what would happen if they were so.
            own_correlations="correlations" in map(_swept_option, args.sweep or []),
            executor=client,
            watchers=[lambda rows: advance(len(rows))],
            **options,
        )
    if args.json:
        print_json(found.summary())
    else:
        show(found.tables(), found.findings())
    if args.out:
        write_table(found.frame(), args.out)
        say_written(args, args.out)
    title = f"Comparison on {', '.join(_short_names(args.banks))}" if args.banks else ""
    command = command_line("compare", args, seed=found.baseline.seed)
    write_report(args, found, title=title, command=command)


def _build_tests(args: Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """Build the tests to compare. Returns them by name, with the options of the study."""
    from owencat.api.adaptive_test import AdaptiveTest
    from owencat.api.analyses import MOST_COMPARED

    axes = [_file_axis("bank", args.banks), _file_axis("design", args.design)]
    axes += [_sweep_axis(args, text) for text in args.sweep or []]
    if len({key for axis in axes for values in axis.values() for key in values}) < len(axes):
        raise InputError("--sweep names an option twice; list all its values in one")
    if prod(map(len, axes)) > MOST_COMPARED:
        raise InputError(f"at most {MOST_COMPARED} tests are compared at once")
    tests: dict[str, Any] = {}
    shared: dict[str, Any] = {}
    for choice in product(*(axis.items() for axis in axes)):
        flags = vars(args) | {key: value for _, values in choice for key, value in values.items()}
        settings = Settings(Namespace(**flags))
        varied = [name for (name, _), axis in zip(choice, axes, strict=True) if len(axis) > 1]
        name = " ".join(varied) or Path(settings.bank).name
        for key, value in settings.options_for(Simulating).items():
            if shared.setdefault(key, value) != value:
                raise InputError(f"the design files differ in {key}; give --{key} for them all")
        try:
            tests[name] = AdaptiveTest(settings.bank, **settings.options_for(BankOptions, Design))
        except InputError as error:
            raise InputError(f"{name}: {error}" if varied else str(error)) from None
    return tests, shared


def _short_names(paths: Sequence[str]) -> Sequence[str]:
    names = [Path(path).name for path in paths]
    return names if len(set(names)) == len(names) else paths


def _file_axis(key: str, paths: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    if not paths:
        return {"": {key: None}}
    if len(set(paths)) < len(paths):
        raise InputError(f"the same {key} is named twice")
    return {name: {key: path} for name, path in zip(_short_names(paths), paths, strict=True)}


def _swept_option(text: str) -> str:
    return text.partition("=")[0].strip().replace("-", "_")


def _sweep_axis(args: Namespace, text: str) -> dict[str, dict[str, Any]]:
    name, listed = _swept_option(text), text.partition("=")[2]
    fields = Design.model_fields | {"correlations": BankOptions.model_fields["correlations"]}
    values = [value.strip() for value in listed.split(";" if ";" in listed else ",")]
    if name not in fields:
        raise InputError(f"--sweep: {name!r} is no option of a design{did_you_mean(name, fields)}")
    if not all(values) or len(set(values)) < len(values):
        raise InputError(f"--sweep {text}: list each value once, as in max_items=10,20,30")
    if name in args:
        raise InputError(f"{name} is both swept and given as a flag; leave one out")
    unset = {"none": fields[name].get_default(call_default_factory=True)}
    # "none" switches off an option that is off by default. For `decide`, it is an ordinary value.
    unset = unset if not unset["none"] else {}
    return {f"{name}={value}": {name: unset.get(value.lower(), value)} for value in values}
