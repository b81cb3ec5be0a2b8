"""What `simulate`, `replay` and `score` share: their options, their files and their summary."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from owencat.cat.bank import Bank
from owencat.cat.design import FUNCTIONS, Design
from owencat.cat.responses import Responses
from owencat.cat.results import Rows
from owencat.cat.words import in_words, words_for
from owencat.cli.options import add_json, add_options, given
from owencat.cli.reporting import add_report, check_report
from owencat.cli.show import print_json, print_table, progress, say_written, show
from owencat.common.errors import InputError
from owencat.common.options import Options
from owencat.io.banks import BankOptions
from owencat.io.design import is_design, read_design
from owencat.io.output import check_output, table_writer
from owencat.io.overwriting import Output
from owencat.io.responses import ResponseOptions, read_responses
from owencat.studies.agreement import Agreement
from owencat.studies.limits import limits_broken
from owencat.studies.options import Conditioning
from owencat.studies.profile import Profile
from owencat.studies.subscores import Subscores
from owencat.studies.summary import summary_tables

Analysis = Agreement | Subscores

BANK_HELP = "a bank's file, urry-a, urry-b, or a design file that names its bank"
_PEOPLE_SHOWN = 20
_TRACES_SHOWN = 3
_TO_TERMINAL = "-"
_CONNECT_SECONDS = 10


def add_bank(parser: ArgumentParser) -> None:
    """Add the arguments for the bank, how to read it, and the design file."""
    parser.add_argument("bank", metavar="BANK", nargs="?", help=BANK_HELP)
    parser.add_argument("--design", metavar="FILE.toml", help="options from a file; flags win")
    add_options(parser, "reading the bank", BankOptions)


def add_responses(parser: ArgumentParser) -> None:
    """Add the arguments for the responses and how to read them."""
    parser.add_argument("responses", metavar="RESPONSES", nargs="?", help="a file, wide or long")
    add_options(parser, "reading the responses", ResponseOptions, skip=BankOptions.model_fields)


def add_design(parser: ArgumentParser) -> None:
    """Add the design's options, and the --cluster flag."""
    add_options(parser, "the design", Design, skip=FUNCTIONS)
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler")


def add_outputs(parser: ArgumentParser, trace: bool = True) -> None:
    """Add the flags that say where the results go."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "--out", type=Output, metavar="FILE", help="a row for each person: .csv, .xlsx or .parquet"
    )
    if trace:
        text = f"a row for each step; with no FILE, show the first {_TRACES_SHOWN} tests here"
        group.add_argument(
            "--trace", type=Output, metavar="FILE", nargs="?", const=_TO_TERMINAL, help=text
        )
        add_report(group)
    add_json(group)


class Settings:
    """The options in force, which are those of the design file unless a flag overrides them."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        if args.bank and is_design(args.bank):
            if args.design:
                raise InputError(f"{args.bank} and {args.design} are both design files; give one")
            args.bank, args.design = None, args.bank
        self._stored = read_design(args.design) if args.design else {}
        if isinstance(serving := self._stored.get("serve"), dict) and "language" in serving:
            self._stored.setdefault("language", serving["language"])  # Mark as the server does.
        if "responses" in args and args.responses is None and "bank" in self._stored:
            args.bank, args.responses = None, args.bank
        self.bank: str = args.bank or self._stored.get("bank", "")
        if not self.bank and args.design:
            raise InputError(f"{args.design} names no bank; write BANK --design {args.design}")
        if not self.bank:
            raise InputError("name a bank: a file, urry-a or urry-b")
        if "responses" in args and args.responses is None:
            raise InputError("name a bank and then a file of responses")

    def options_for(self, *models: type[Options]) -> dict[str, Any]:
        """The options that belong to these models."""
        found: dict[str, Any] = {}
        for model in models:
            found |= model.take(dict(self._stored)) | given(self._args, model)
        return found

    def read_responses(self, bank: Bank) -> Responses:
        """The responses, with the columns of any group and covariates kept beside them."""
        from owencat.api.inputs import conditioning_from

        options = self.options_for(ResponseOptions, Conditioning)
        conditioning_from(options)
        return read_responses(self._args.responses, bank, **options)


@contextmanager
def dask_client(args: Namespace) -> Iterator[Any]:
    """Yield a Dask client if --cluster asks for one, and otherwise None."""
    if not getattr(args, "cluster", None):
        yield None
        return
    from distributed import Client

    try:
        client = Client(args.cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster {args.cluster}: {error}") from None
    with client:
        yield client


class Outputs:
    """Receives a study's rows as they are produced, and sends them to files and the terminal."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self.traced = bool(getattr(args, "trace", None))
        self._files: list[tuple[str, Callable[[Rows], Any]]] = []
        if args.out:
            self._files.append((args.out, Rows.frame))
        if self.traced and args.trace != _TO_TERMINAL:
            self._files.append((args.trace, Rows.trace))
        for path, _ in self._files:
            check_output(path)
        check_report(args)
        self.profile = Profile() if getattr(args, "report", None) else None
        """The statistics that a report needs, gathered from the rows."""
        self._first: Rows | None = None

    @contextmanager
    def watching(self, label: str, people: int | None) -> Iterator[Callable[[Rows], None]]:
        """Yield the watcher to pass to the study. The files appear only if the study succeeds."""
        for path, _ in self._files:
            check_output(path, people or 0)
        with ExitStack() as stack:
            writers = [(stack.enter_context(table_writer(path)), of) for path, of in self._files]
            advance = stack.enter_context(progress(label, people))

            def watch(rows: Rows) -> None:
                self._first = self._first or rows
                for writer, table_of in writers:
                    writer.write(table_of(rows))
                if self.profile is not None:
                    self.profile(rows)
                advance(len(rows))

            yield watch

    def finish(self, title: str, summary: dict[str, Any], **analyses: Analysis | None) -> None:
        """Show the results, with any further analyses under their names in the JSON."""
        made = {name: found for name, found in analyses.items() if found}
        more = {name: found.summary() for name, found in made.items()}
        self.finish_all([(title, summary | more)], list(made.values()))

    def finish_all(
        self, summaries: Sequence[tuple[str, dict[str, Any]]], analyses: Sequence[Analysis] = ()
    ) -> None:
        """Show the results of several studies that went to the same files."""
        if self._args.json:
            figures = [summary for _, summary in summaries]
            print_json(figures if len(figures) > 1 else figures[0])
        else:
            self._show(summaries, analyses)
        say_written(self._args, *(path for path, _ in self._files))

    def _show(
        self, summaries: Sequence[tuple[str, dict[str, Any]]], analyses: Sequence[Analysis]
    ) -> None:
        first = self._first
        if first is not None and self.traced and self._args.trace == _TO_TERMINAL:
            steps = first.trace().head(int(first.outcomes["steps"][:_TRACES_SHOWN].sum()))
            print_table("Step by step (Owen's running estimate)", steps.columns, steps.rows(), 4)
        if first is not None and "responses" in self._args and not self._args.out:
            people = first.frame().head(_PEOPLE_SHOWN)
            people = people.select(c for c in people.columns if people[c].count() or c == "theta")
            if measures := first.measures():  # The intervals too would make the table too wide.
                shown = [f"{figure}_{name}" for name in measures for figure in ("theta", "se")]
                people = people.select(
                    c
                    for c in people.columns
                    if c in shown or c in ("id", "items", "stop", "decision")
                )
            people = people.with_columns(
                people[name].replace(words_for(name))
                for name in ("stop", "flag", *["decision"] * bool(first.scoring.cuts))
                if name in people.columns
            )
            more = sum(summary["examinees"] for _, summary in summaries) > len(people)
            heading = (
                f"The first {len(people)} people (--out FILE writes all)" if more else "People"
            )
            print_table(heading, [in_words("column", c) for c in people.columns], people.rows())
        for title, summary in summaries:
            show(summary_tables(title, summary), limits_broken(summary))
        for found in analyses:
            show(found.tables(), found.findings())
