"""The sheet that questions came from: where each one is, and what a spreadsheet did to it."""

import re
from collections.abc import Collection
from pathlib import Path

from owencat.cat.bank import Bank
from owencat.common.errors import InputError, notice, refuse, some
from owencat.content.numbers import separators
from owencat.io.bank_columns import ATTRIBUTE_MARK, STEMS
from owencat.io.cell_text import RETYPE, has_emphasis, shown_text
from owencat.io.question_columns import QuestionColumns
from owencat.io.tables import WORKBOOKS, Table
from owencat.io.workbook_cells import Cells, read_cells

_DATE = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?|PT\d+H\d+M[\d.]+S")


class Source:
    """The table that a bank's questions came from, if it came from one."""

    def __init__(self, table: Table | None = None, id_column: str | None = None) -> None:
        self._rows: dict[str | None, int] = {}
        if table is None or not (stem := table.find(*STEMS)):
            return
        self._table, self._stem, self._id_column = table, stem, id_column
        self._ids = table.text(id_column) if id_column else [str(n + 1) for n in range(len(table))]
        self._rows = {name: row for row, name in reversed(list(enumerate(self._ids)))}

    def check_ids(self, bank: Bank) -> None:
        """Unlike a bank of parameters, a table of questions may not lack or repeat an id."""
        if not self._rows:
            return
        table, column = self._table, self._id_column
        if not column:
            notice(
                f"{table.name}: there is no column id, so the questions are known by their order. "
                "Add one before you move, insert or delete any."
            )
        stems, faults = table.text(self._stem).to_list(), []
        for row, name in enumerate(self._ids):
            first = self._rows[name]
            if name is None and stems[row]:
                faults.append(f"{table.place(row, column)}: every question needs an id")
            elif name in bank.positions and stems[row] != stems[first]:
                other = table.place(first)
                faults.append(f"{table.place(row)}: {other} has the id {name!r:.60} too")
        refuse(table.name, faults)

    def place(self, item: str) -> str:
        """Where an item is, for a message."""
        if item not in self._rows:
            return f"item {item}"
        return f"{self._table.place(self._rows[item])} ({item})"

    def as_shown(
        self, bank: Bank, needed: Collection[int] = (), language: str | None = None
    ) -> Bank:
        """The bank with its questions as a workbook shows them.

        A workbook stores 5² as 52 in two fonts, 50% as 0.5 with a format, and 1/2 as a date. A cell
        that cannot be restored is refused if its item is `needed`, and otherwise stays as stored.
        """
        if not self._rows or Path(self._table.name).suffix.lower() not in WORKBOOKS:
            return bank
        from xlsxwriter.utility import xl_rowcol_to_cell  # It is slow to load.

        subject, columns = self._table.name, QuestionColumns(bank, self._table.name)
        cells, numbers = self._sheet()
        point = "," if language and separators(language)[0] == "," else "."
        exact = {columns.names.get(role) for role in ("key", "tolerance")}
        attributes = {name: values.tolist() for name, values in bank.attributes.items()}
        faults, emphasised = [], []
        for item in (item for item in range(len(bank)) if bank.id_of(item) in self._rows):
            row = int(self._table.lines[self._rows[bank.id_of(item)]])
            for name in columns.written:
                column = numbers.get(ATTRIBUTE_MARK + name) or numbers.get(name.strip(), 0)
                stored = attributes[name][item]
                cell = cells.get((row, column))
                address = xl_rowcol_to_cell(row - 1, column - 1) if column else name
                try:
                    if cell is None and _DATE.fullmatch(stored):
                        raise InputError(f"this is stored as the date or time {stored}. {RETYPE}")
                    if cell is not None:
                        shown = shown_text(cell, point, rounding=name not in exact)
                        if cell.number is not None or shown != cell.text:
                            attributes[name][item] = shown.strip()
                        emphasised += [address] * (item in needed and has_emphasis(cell))
                except InputError as error:
                    if item in needed:
                        faults.append(f"{self.place(bank.id_of(item))}, cell {address}: {error}")
        refuse(subject, faults)
        if emphasised:
            notice(
                f"{subject}: examinees will not see the bold, italics, underlining or colour in "
                f"{some(emphasised)}. If it matters, turn on markdown and write **bold**"
            )
        return bank.replace(attributes=attributes)

    def _sheet(self) -> tuple[Cells, dict[str, int]]:
        """The cells of the sheet that has the table's stems, and the number of each column."""
        rows, stems = map(int, self._table.lines), self._table.text(self._stem)
        written = {row: (stem or "").split() for row, stem in zip(rows, stems, strict=True)}
        found: list[tuple[int, Cells, dict[str, int]]] = [(-1, {}, {})]
        for cells in read_cells(self._table.name):
            for (top, left), cell in cells.items():
                if top < min(written) and cell.text.strip() == self._stem.strip():
                    below = {row: cells[row, left] for row in written if (row, left) in cells}
                    same = sum(own.text.split() == written[row] for row, own in below.items())
                    header = {c.text.strip(): n for (row, n), c in cells.items() if row == top}
                    found.append((same, cells, header))
        return max(found, key=lambda candidate: candidate[0])[1:]
