import re
import time
import wave
from statistics import correlation

import polars as pl
import pytest
from hosting import SECRET, Process, exported, write_battery, write_test
from PIL import Image
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)>"
ABILITIES = [HOSTILE, "id", "Reading" * 9]
expect.set_options(timeout=30_000)

PROFILED = f"""max_items = 4
dimension_weights = {{{ABILITIES[2]} = 0}}
scale = [50, 10]
bands = {{Low = 0, "<b>High</b>" = 50}}
composite = {{id = 1}}
cuts = [-3]
decide = "none"
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "class.csv").write_text(f"id,name,code\n1,{HOSTILE},code-one-1\n")
    Image.new("RGB", (900, 40), "teal").save(folder / "bar.png")
    with wave.open(str(folder / "tone.wav"), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(4000))
    (folder / "rich.csv").write_text(
        "stem,image,alt,audio,options,key\n"
        f"{HOSTILE} 2*3*4 \\(\\frac{{1}}{{2}}\\) \\(\\boxed{{\\color{{red}}7}}\\),"
        "bar.png,A bar,,<b>x</b>|y,A\n"
        "How many tones?,,,tone.wav,,1\n"
    )
    tests = [
        write_test(folder, "max_items = 6\nscale = [50, 10]", "show_score = true"),
        write_test(folder, serve="minutes = 0.06", name="timed"),
        write_test(folder, serve='roster = "class.csv"', name="coded"),
        write_battery(folder, PROFILED, "show_score = true", ABILITIES, name="several"),
    ]
    with Process(folder, *tests, "rich.csv", secret=SECRET) as running:
        running.client.get("/api/health")
        yield running


@pytest.fixture
def visit(browser, server):
    """Opens tabs of one phone-sized browser, which must ask no other server for anything."""
    context = browser.new_context(viewport={"width": 360, "height": 640})
    asked, errors = [], []
    context.on("request", lambda request: asked.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))

    def opened(path):
        page = context.new_page()
        page.goto(server.url + path)
        return page

    yield opened
    context.close()
    assert errors == []
    assert [url for url in asked if not url.removeprefix("blob:").startswith(server.url)] == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def at_question(page, number):
    expect(page.get_by_role("heading", name=f"Question {number} of")).to_be_visible()


def answer(page, number, option=0):
    at_question(page, number)
    page.get_by_role("radio").nth(option).check()
    press(page, "Next")


def last_answers(server, test="quiz"):
    person = exported(server.client, "results", test)[-1]["id"]
    rows = exported(server.client, "answers", test)
    return "".join(row["given"] for row in rows if row["id"] == person)


def test_a_whole_test_survives_a_refresh_a_lost_reply_and_a_restart(server, visit):
    page = visit("/?test=quiz")
    press(page, "Start")
    answer(page, 1)
    at_question(page, 2)
    stem = page.locator("#stem").inner_text()
    page.reload()
    expect(page.locator("#stem")).to_have_text(stem)

    page.route("**/answers", lambda route: (route.fetch(), route.abort()), times=1)
    answer(page, 2, 1)
    at_question(page, 3)

    server.kill()
    answer(page, 3, 2)
    expect(page.get_by_role("alert")).to_contain_text("Reconnecting")
    server.start()
    for number in (4, 5, 6):
        answer(page, number)
    expect(page.get_by_text("6 answers saved")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_text("")
    assert last_answers(server) == "ABCAAA"
    score = exported(server.client, "results")[-1]["score"]
    page.reload()
    expect(page.locator("#interval")).to_contain_text("95% interval")
    assert float(page.locator("#score").inner_text()) == pytest.approx(score, abs=0.5)
    # The next person at this computer does not see it.
    expect(visit("/?test=quiz").get_by_role("button", name="Start", exact=True)).to_be_visible()


def test_the_keyboard_alone_is_enough(server, visit):
    page = visit("/?test=quiz")
    expect(page.get_by_role("button", name="Start", exact=True)).to_be_visible()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    for number in range(1, 7):
        # A screen reader starts each question from its heading, and hears the stem with it.
        heading = page.get_by_role("heading", name=f"Question {number} of 6")
        expect(heading).to_be_focused()
        expect(heading).to_have_accessible_description(re.compile(r"\d \+ 1\?"))
        expect(page.get_by_role("radiogroup")).to_have_accessible_name(re.compile(r"\d \+ 1\?"))
        for key in ("Tab", "ArrowDown" if number % 2 else "Space", "Enter"):
            page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Finished")).to_be_focused()
    assert last_answers(server) == "BABABA"


def test_a_second_tab_follows_the_first(server, visit):
    first = visit("/?test=quiz")
    press(first, "Start")
    answer(first, 1)
    at_question(first, 2)
    second = visit("/?test=quiz")
    answer(second, 2, 1)
    at_question(first, 3)

    # Another device gives no warning, so the tab finds out when it answers.
    attempt = "/api/attempts/" + first.evaluate("localStorage.getItem('owencat quiz')")
    item = server.client.get(attempt).json()["item"]["id"]
    body = {"item": item, "answer": "C"}
    server.client.post(f"{attempt}/answers", json=body)
    answer(first, 3)
    expect(first.get_by_role("alert")).to_contain_text("another window")
    at_question(first, 4)
    assert last_answers(server) == "ABC"


def test_time_runs_out_whatever_the_devices_clock_says(server, visit):
    page = visit("/?test=timed")
    press(page, "Start")
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"0:0\d left"))
    page.clock.set_system_time(time.time() - 3600)
    expect(page.get_by_role("heading", name="Time is up")).to_be_visible()
    expect(page.locator("#score")).to_have_text("")
    assert exported(server.client, "results", "timed")[0]["finished"]


def test_text_stays_text_beside_maths_and_media(server, visit):
    page = visit("/?test=rich")
    press(page, "Start")
    expect(page.locator("#stem")).to_contain_text(f"{HOSTILE} 2*3*4")
    expect(page.locator("#stem math mfrac")).to_be_visible()
    expect(page.locator("#stem mn", has_text="7")).to_have_css("color", "rgb(255, 0, 0)")
    expect(page.locator("#stem [data-style*=border]")).to_have_css("border-top-style", "solid")
    expect(page.get_by_alt_text("A bar")).to_have_js_property("naturalWidth", 900)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(page, "Next")
    expect(page.get_by_role("alert")).to_have_text("Choose an answer first.")
    page.get_by_label("<b>x</b>").check()
    press(page, "Next")
    expect(page.locator("audio")).to_have_js_property("duration", 0.5)
    for typed, told in (("one", "Type a number"), ("1", "2 answers saved")):
        page.get_by_label("Your answer").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(told)).to_be_visible()


def test_an_administrator_watches_downloads_and_deletes(server, visit):
    admin = visit("/admin")
    for secret, told in (("not-the-secret", "not the admin secret"), (SECRET, "0 started")):
        admin.get_by_label("Admin secret").fill(secret)
        press(admin, "Sign in")
        expect(admin.get_by_text(told)).to_be_visible()

    expect(admin.get_by_role("link")).to_have_attribute("href", f"{server.url}/?test=coded")
    pupil = visit("/?test=coded")
    for code, told in (("code-one-2", "not an entry code"), ("code one 1", f"as {HOSTILE}")):
        pupil.get_by_label("Your entry code").fill(code)
        press(pupil, "Start")
        expect(pupil.get_by_text(told)).to_be_visible()
    for number in range(1, 5):
        answer(pupil, number)

    expect(admin.get_by_text("1 finished")).to_be_visible()
    expect(admin.get_by_role("cell", name=HOSTILE)).to_be_visible()
    with admin.expect_download() as download:
        press(admin, "Results")
    assert pl.read_excel(download.value.path()).select("name", "items").rows() == [(HOSTILE, 4)]
    press(admin, "1")
    expect(admin.get_by_role("region", name="Steps").get_by_role("row")).to_have_count(5)
    admin.once("dialog", lambda dialog: dialog.accept())
    press(admin, "Delete this person's data")
    expect(admin.get_by_text("0 started")).to_be_visible()
    pupil.reload()
    expect(pupil.get_by_label("Your entry code")).to_be_visible()


def test_both_pages_show_every_ability_and_keep_its_name_as_text(server, visit):
    page = visit("/?test=several")
    press(page, "Start")
    for number in range(1, 5):
        answer(page, number, int(number == 4))
    expect(page.get_by_role("heading", name="Your scores")).to_be_focused()
    (result,) = exported(server.client, "results", "several")
    lines = page.get_by_role("list", name="Scores").get_by_role("listitem")
    expect(lines).to_contain_text(["Overall", *ABILITIES])
    expect(lines.first).to_contain_text(f"{result['band_composite']} · pass")
    expect(lines.last).to_contain_text("No answers")
    drawn, scores = [], []
    for place, name in enumerate(["composite", *ABILITIES[:2]]):
        low, score, high = (result[f"score{end}_{name}"] for end in ("_lower", "", "_upper"))
        line = lines.nth(place)
        expect(line.locator(".value")).to_have_text(f"{score:.0f}")
        expect(line).to_contain_text(f"95% interval: {low:.0f} to {high:.0f}")
        expect(line).to_contain_text(result[f"band_{name}"])
        bar, point = (line.locator(part).bounding_box() for part in (".range", ".point"))
        drawn += [bar["x"], point["x"] + point["width"] / 2, bar["x"] + bar["width"]]
        scores += [low, score, high]
    assert correlation(drawn, scores) > 0.9999
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    admin = visit("/admin")
    admin.get_by_label("Admin secret").fill(SECRET)
    press(admin, "Sign in")
    admin.get_by_role("combobox", name="Test").select_option("several")
    summary = admin.get_by_role("region", name="Abilities").get_by_role("row")
    expect(summary).to_contain_text(["ability", *ABILITIES, "composite"])
    attempts = admin.get_by_role("region", name="Attempts")
    expect(attempts.locator("th")).to_contain_text(["id", *ABILITIES, "composite", "decision"])
    expect(attempts).to_contain_text(f"{result['score_id']:.1f} ± {result['score_se_id']:.1f}")
    expect(attempts.get_by_role("cell", name=f"{result['p_pass']:.3f}", exact=True)).to_be_visible()
    press(admin, result["id"])
    person = admin.get_by_role("dialog")
    expect(person.get_by_role("figure")).to_have_text(ABILITIES)
    expect(person.get_by_role("img", name=HOSTILE)).to_be_visible()
    expect(person.get_by_role("cell", name=HOSTILE).first).to_be_visible()
    assert admin.evaluate("document.documentElement.scrollWidth") <= 360
