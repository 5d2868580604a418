"""The web app: its guards, an annotator in Chromium, and many simulated ones at once."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from campaigns import Simulated, make_campaign, served
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from ray_relex.crowd import people
from ray_relex.crowd.exchange import vote_rows
from ray_relex.crowd.results import Results
from ray_relex.crowd.web import make_app

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def site(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0.5)
    return store, TestClient(make_app(store)), f"/a/{people.invite(store, 'a')}"


def test_only_a_current_link_opens_its_own_pages(site):
    store, client, link = site
    owner = f"/owner/{people.owner_token(store)}"
    wrong = ["/", "/a/guess", "/docs", link.replace("/a/", "/owner/"), owner.replace("/owner/", "/a/")]
    assert [client.get(address).status_code for address in (link, owner, *wrong)] == [200, 200] + [404] * 5
    assert client.post(f"{wrong[3]}/invite", data={"name": "b"}).status_code == 404
    client.post(f"{owner}/revoke", data={"name": "a"})
    people.owner_token(store, renew=True)
    assert [client.get(address).status_code for address in (link, owner)] == [404, 404]


@pytest.mark.parametrize(
    ("headers", "form", "status"),
    [
        ({"Origin": "https://other.invalid"}, {}, 403),
        ({"Origin": "null"}, {}, 403),
        ({"Sec-Fetch-Site": "same-site"}, {}, 403),
        ({}, {"name": "x" * 5000}, 413),
        ({}, {"task": "one"}, 422),
    ],
)
def test_a_form_from_another_site_or_of_another_shape_does_nothing(site, headers, form, status):
    _, client, link = site
    assert client.post(f"{link}/definitions", data=form, headers=headers).status_code == status
    assert "<h1>The relations" in client.get(link).text


def test_a_page_gives_away_neither_the_answer_nor_that_it_is_a_check(site):
    store, client, link = site
    client.post(f"{link}/definitions")
    page, shapes = client.post(f"{link}/examples").text, []
    for _ in range(20):
        task, item = (int(re.search(pattern, page)[1]) for pattern in (r'"task" value="(\d+)', r"#(\d+)&lt;"))
        shapes.append(re.sub(r"\d+", "", page))
        page = client.post(f"{link}/answer", data={"task": task, "label": item % 3}).text
    answers = Results.of(store).answers[2:]
    assert ({task.kind for task in answers}, len({task.key for task in answers})) == ({"vote", "check"}, 3)
    assert len(set(shapes[2:])) == 1


@pytest.mark.acceptance_crowd
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_an_annotator_goes_from_link_to_votes_in_chromium(tmp_path):
    def press(key, heading):
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator("h1")).to_have_text(heading)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    def key(off_by=0):
        return "12n"[(int(re.search(r"<b>#(\d+)</b>", page.inner_text(".sentence"))[1]) + off_by) % 3]

    store, problems = make_campaign(tmp_path, questions=2, check_share=0), []
    with served(tmp_path) as (_, _, owner), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.on("console", lambda message: problems.append(message.text))
        page.goto(owner)
        page.get_by_label("Name").fill("<i>Zoë</i>")
        page.get_by_role("button", name="Invite").click()
        page.goto(page.get_by_label("Link").input_value())
        expect(page.locator("header")).to_contain_text("<i>Zoë</i>")
        press("Enter", "Worked examples")
        press("Enter", "Quiz")
        press(key(off_by=1), "Not quite")
        expect(page.locator(".right")).to_contain_text(re.compile("Ada (started|runs) Acme"))
        press("d", "Quiz")
        press(key(), "Not passed")
        press("Enter", "Quiz")
        press(key(), "Quiz")
        press(key(), "Annotate")
        first = key()
        press(key(off_by=1), "Annotate")
        press("u", "Annotate")
        press(first, "Annotate")
        press("s", "Annotate")
        page.goto(owner)
        expect(page.get_by_role("row", name="Zoë")).to_contain_text("passed")
        browser.close()
    labels = [row["label"] for row in vote_rows(store)]
    assert (labels, problems) == ([store.facts.labels.names["12n".index(first)], "not_sure"], [])


@pytest.mark.acceptance_crowd
def test_fifty_simulated_annotators_lose_and_double_no_vote_when_the_server_is_killed(tmp_path):
    store = make_campaign(tmp_path, size=3000, questions=2)
    with ThreadPoolExecutor(50) as threads:
        with served(tmp_path) as (server, address, _):
            listening = [c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
            crowd = [Simulated(f"{address}/a/{people.invite(store, str(number))}") for number in range(50)]
            working = [threads.submit(annotator.work, 22) for annotator in crowd]
            while sum(len(one.acknowledged) for one in crowd) < 500 and not any(job.done() for job in working):
                time.sleep(0.01)
        before = [dict(annotator.acknowledged) for annotator in crowd]
        stored = {task.id: task.answer for task in Results.of(store).answers}
        assert all(acknowledged.items() <= stored.items() for acknowledged in before)
        assert listening == ["127.0.0.1"]
        assert 400 < len(stored) < 1100
        with served(tmp_path, address.rpartition(":")[2]):
            for job in working:
                job.result()
    results = Results.of(store)
    acknowledged = {task: label for annotator in crowd for task, label in annotator.acknowledged.items()}
    assert {task.id: task.answer for task in results.answers} == acknowledged
    assert len({(task.annotator, task.item) for task in results.answers}) == 50 * 22
    assert sum(item.votes for item in results.voted) == len(list(vote_rows(store))) > 900
    assert max(item.votes for item in results.voted) == 2
