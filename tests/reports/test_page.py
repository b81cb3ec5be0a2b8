import matplotlib as mpl
import pytest
from reading import MARKUP, Document

import owencat as oc
from owencat.common.display import Number, Table
from owencat.reports import style
from owencat.reports.page import Page


def page_saying(text):
    page = Page(text, [text])
    page.section(text, text)
    page.text(text)
    page.table(Table(text, [text], [[text]], text))
    with style.drawing(None, text, "x", "y") as ax:
        style.legend(ax, [(ax.plot([0, 1], rasterized=True)[0], "_<i>$^$ 日本")])
    page.figure(style.figure_of(ax), text)
    page.how_to_repeat({text: text}, text)
    return page


def test_text_stays_text_everywhere():
    marked, plain = (Document(page_saying(text).html()) for text in (MARKUP, "plain"))
    assert marked.tags == plain.tags
    assert marked.texts.count(MARKUP) == plain.texts.count("plain") > 12
    assert "_<i>$^$ 日本" in marked.texts


def test_a_page_needs_nothing_else_and_is_the_same_each_time():
    html = page_saying("plain").html()
    links = Document(html).links
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)
    assert html == page_saying("plain").html()


def test_the_contents_lead_to_every_section():
    page = Page("title")
    for heading in ("One", "Two", "One"):
        page.section(heading)
    shown = Document(page.html())
    assert shown.texts[2:] == ["Contents", *["One", "Two", "One"] * 2]
    assert shown.links == [f"#{name}" for name in shown.ids]
    assert len(set(shown.ids)) == 3


def test_the_users_matplotlib_settings_are_left_alone():
    before = mpl.rcParams["font.size"]
    page_saying("plain")
    assert mpl.rcParams["font.size"] == before


def test_a_report_does_not_replace_another_kind_of_file(tmp_path):
    bank = tmp_path / "bank.csv"
    bank.write_text("a,b")
    with pytest.raises(oc.InputError, match=r"must end in \.html"):
        Page("title").write(bank)
    assert bank.read_text() == "a,b"


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (Number(-0.0001, "+.2f", 0.014), "+0.00 ± 0.01"),
        (Number(0.951, ".1%", 0.002), "95.1% ± 0.2%"),
        (Number(1234.5, ",.0f", float("nan")), "1,234"),
        (Number(float("nan")), "–"),
    ],
)
def test_numbers(number, text):
    assert str(number) == text
