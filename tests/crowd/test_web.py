"""The web app: its guards, and many simulated annotators at once."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from campaigns import Simulated, make_campaign, served
from fastapi.testclient import TestClient

from ray_relex.crowd import people
from ray_relex.crowd.exchange import vote_rows
from ray_relex.crowd.results import Results
from ray_relex.crowd.web import make_app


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
    assert [client.get(address).status_code for address in (link, owner)] == [410, 404]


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
    refusal = client.post(f"{link}/definitions", data=form, headers=headers)
    assert (refusal.status_code, "<h1>Sorry" in refusal.text) == (status, True)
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
    assert ({task.kind for task in answers}, len({task.key for task in answers})) == ({"vote", "check"}, 4)
    assert len(set(shapes[2:])) == 1


def test_a_browser_that_names_only_the_origin_may_name_the_proxys(tmp_path):
    store, proxy = make_campaign(tmp_path), "https://127.0.0.1:8443"
    client, link = TestClient(make_app(store, proxy)), f"/a/{people.invite(store, 'a')}"
    assert client.post(f"{link}/definitions", headers={"Origin": f"{proxy}0"}).status_code == 403
    assert "Worked examples" in client.post(f"{link}/definitions", headers={"Origin": proxy}).text
    assert f'value="{proxy}{link}"' in client.get(f"/owner/{people.owner_token(store)}").text


@pytest.mark.acceptance_crowd
def test_fifty_simulated_annotators_lose_and_double_no_vote_when_the_server_is_killed(tmp_path):
    def work(annotator):
        """Every fifth answer is sent again, with another label."""
        annotator.look()
        while len(annotator.acknowledged) < 22 and annotator.act():
            if annotator.acknowledged and len(annotator.acknowledged) % 5 == 0:
                task, label = max(annotator.acknowledged.items())
                annotator.send("answer", task=task, label=(label + 1) % 3)
        annotator.client.close()

    store = make_campaign(tmp_path, size=3000, questions=2)
    with ThreadPoolExecutor(50) as threads:
        with served(tmp_path) as (server, address, _):
            listening = [c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
            crowd = [Simulated(f"{address}/a/{people.invite(store, str(number))}") for number in range(50)]
            working = [threads.submit(work, annotator) for annotator in crowd]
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
