"""People's own reports from the server, and how they print."""

import io
import re
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
from hosting import (
    ADMIN,
    PLATFORM,
    SECRET,
    Process,
    exported,
    finish,
    start,
    write_battery,
    write_test,
)
from playwright.sync_api import expect

import owencat as oc

DESIGN = "max_items = 6\nscale = [50, 10]\nbands = {Low = 0, High = 50}"


def reports(client, test="quiz", status=200, **query):
    reply = client.get(f"/api/admin/tests/{test}/reports", params=query, headers=ADMIN)
    assert reply.status_code == status, reply.text
    return reply


def sit(client, test, person, name=None, **body):
    state = start(client, test, PLATFORM, person=person, name=name, **body)
    finish(client, state, lambda item: "AB"[int(item["id"][-1]) % 3 == 0])


def sittings(html):
    return re.findall(r'<th scope="row">(.*?)</th>', html)


@pytest.mark.parametrize("write", [write_test, write_battery])
def test_the_server_and_the_command_write_the_same_pages(serve, run, tmp_path, write):
    path = write(tmp_path, DESIGN, 'title = "Sums"')
    client = serve(path)
    reports(client, status=404)
    sit(client, "quiz", "a/1", "Person One")
    start(client, headers=PLATFORM, person="2", name="Person Two")
    export = client.get("/api/admin/tests/quiz/export/results", headers=ADMIN)
    (tmp_path / "results.csv").write_bytes(export.content)
    outputs = ["--out", tmp_path / "all.html", "--folder", tmp_path / "each"]
    run("report", tmp_path / "results.csv", "--design", path, *outputs)

    everyone = reports(client)
    assert everyone.content == (tmp_path / "all.html").read_bytes()
    assert "+ 1?" not in everyone.text
    archive = ZipFile(io.BytesIO(reports(client, format="zip").content))
    files = {file.name: file.read_bytes() for file in (tmp_path / "each").iterdir()}
    assert {name: archive.read(name) for name in archive.namelist()} == files
    assert reports(client, id="2").content == files["report-2.html"]
    assert "not finished" in files["report-2.html"].decode()
    for nobody in ("3", ""):
        reports(client, id=nobody, status=404)


@pytest.mark.parametrize(("write", "ending"), [(write_test, ""), (write_battery, "_Geometry")])
def test_a_rosters_earlier_result_is_judged_if_it_has_an_se(serve, tmp_path, write, ending):
    (tmp_path / "class.csv").write_text(f"id,theta{ending},se{ending}\n1,-3.5,0.2\n2,-3.5,\n3,,")
    client = serve(write(tmp_path, DESIGN, 'roster = "class.csv"'))
    for row in exported(client, "codes"):
        finish(client, start(client, code=row["code"]))
    judged, unjudged, new = (reports(client, id=person).text for person in "123")
    assert "reliable rise" in judged
    assert ", cannot be judged" in unjudged
    assert "Earlier result" not in new


def test_other_tests_are_earlier_sittings_only_if_they_are_named(serve, tmp_path):
    paths = [write_test(tmp_path, DESIGN, name=name) for name in ("spring", "autumn")]
    client = serve(*paths, write_battery(tmp_path, name="several"))
    sit(client, "spring", "1", "Person One")
    sit(client, "spring", "2", "Someone Else")
    theta = exported(client, "results", "spring")[0]["theta"]
    sit(client, "autumn", "1", "Person One", earlier=theta)
    sit(client, "autumn", "2", "Person Two")
    assert sittings(reports(client, "autumn").text) == ["Earlier result", "This sitting"]
    earlier, _ = sittings(reports(client, "autumn", earlier="spring").text)
    assert re.fullmatch(r"spring, \d+ \w+ \d{4}", earlier)
    assert "same abilities" in reports(client, "autumn", 422, earlier="several").text


def test_reports_follow_rescoring_and_a_pilot_has_none(serve, tmp_path):
    pilot = write_test(tmp_path, serve="pilot = true", name="pilot")
    client = serve(write_test(tmp_path, DESIGN), pilot)
    sit(client, "pilot", "1")
    reports(client, "pilot", 404)
    sit(client, "quiz", "1")
    item = exported(client, "responses")[0]["item"]
    assert "5 answers scored" in reports(client, without=item).text


def test_an_administrator_downloads_reports(browser, tmp_path):
    paths = [write_test(tmp_path, DESIGN, name=name) for name in ("spring", "autumn")]
    with Process(tmp_path, *paths, secret=SECRET, key=PLATFORM["Authorization"][7:]) as server:
        for test in ("spring", "autumn"):
            sit(server.client, test, "1", "<b>One</b>")
            sit(server.client, test, "2", "Person Two")
        admin = browser.new_page()
        admin.set_default_timeout(60_000)
        admin.goto(f"{server.url}/admin")
        admin.get_by_label("Admin secret").fill(SECRET)
        admin.get_by_role("button", name="Sign in").click()
        admin.get_by_role("checkbox", name="spring").check()

        def saved(button):
            with admin.expect_download() as download:
                admin.get_by_role("button", name=button).click()
            download.value.save_as(path := tmp_path / download.value.suggested_filename)
            return path

        everyone = saved("All reports in one file")
        assert len(ZipFile(saved("A file for each person")).namelist()) == 2
        admin.get_by_role("button", name="1", exact=True).click()
        one = saved("This person's report")
    admin.goto(everyone.as_uri())
    expect(admin.get_by_role("article")).to_have_count(2)
    admin.goto(one.as_uri())
    expect(admin.get_by_role("heading", level=1)).to_have_text("autumn <b>One</b>")
    history = admin.get_by_role("table", name="Earlier sittings")
    expect(history.get_by_role("rowheader")).to_contain_text(["spring", "This sitting"])
    expect(history.get_by_role("cell", name="0, not reliable")).to_be_visible()
    admin.close()


@pytest.mark.parametrize("abilities", [1, 3, 20])
@pytest.mark.parametrize(("earlier", "is_long"), [(0, False), (2, False), (15, True)])
def test_each_person_gets_exactly_one_sheet(browser, tmp_path, caplog, abilities, earlier, is_long):
    random, long = np.random.default_rng(1), " With a Much Longer Name Than Most" * is_long
    endings = [f"_Area {n}{long * 2}" for n in range(abilities)] + ["_composite"]
    names = ["One", "W" * 200, "名" * 100, "Person Four" + long * 5]

    def results():
        columns = {"id": list("1234"), "name": names if is_long else None, "stop": "ended"}
        for ending in endings if abilities > 1 else [""]:
            columns |= {f"theta{ending}": random.normal(size=4), f"se{ending}": 0.4}
            columns[f"flag{ending}"] = random.choice(["all_lowest", "all_highest", *[""] * 6], 4)
        return pl.DataFrame(columns)

    oc.person_reports(
        results(),
        tmp_path / "all.html",
        earlier={f"Week {n}{long}": results() for n in range(earlier)},
        design=oc.Design(scale=(50, 10), bands="Low=0,Middle=45,Well above that=60", cuts=[0]),
        title=f"Test{long * 3}",
        note=long * 8,
    )
    assert caplog.text == ""
    page = browser.new_page()
    page.goto((tmp_path / "all.html").as_uri())
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 4
    page.close()
