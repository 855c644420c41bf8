import json
import subprocess
import sys
import threading
from datetime import date

import pytest
import requests
from django.db import connection

from mrweb.alerts import sending, services, wording
from mrweb.alerts.models import Alert, Channel, Rule
from mrweb.runs import keeper
from mrweb.runs.backfills import running
from mrweb.runs.execution import states
from mrweb.runs.models import JobReport, Run, Schedule
from tests.mrweb.runs.channels import SECRET, Mailbox, Webhook
from tests.mrweb.runs.helpers import chores, end, finish, queued, save
from tests.mrweb.servers import wait_for

JSON = {"content_type": "application/json"}
HOSTILE = "<!channel> @here <at>all</at> [a](http://b.example) *c* _d_\r\nBcc: e@example.org"
CHECKED = """
name: Checked
inputs: {sales: {dataset: sales}}
jobs:
  doubted:
    from: sales
    steps: [{check: {name: small, expect: amount < 6, then: warn}}, {output: kept}]
"""
BROKEN = """
  cast:
    from: sales
    steps: [{filter: amount > 0}, {derive: {n: "cast(shop as bigint)"}}, {output: numbers}]
  strict:
    from: sales
    steps: [{check: {name: southern, expect: shop = 'south'}}, {output: south}]
"""


@pytest.fixture
def hook(settings):
    settings.PUBLIC_URL = "https://mrweb.example.org"
    with Webhook() as webhook:
        yield webhook


def alerting(workflow, *urls, **settings):
    rule = Rule.objects.create(workflow=workflow, **settings)
    for url in urls:
        rule.channels.create(name=f"Channel {Channel.objects.count()}", url=url)
    return workflow


def deliver():
    chores()
    for channel in Channel.objects.all():
        sending.send_to_channel(channel.pk)


def test_a_failure_gives_its_causes_and_a_link_and_no_rows(hook, editor, sales):
    run = finish(queued(alerting(save(editor, CHECKED + BROKEN), hook.url)))
    assert "north" in run.error
    deliver()
    deliver()
    (message,) = hook.got
    assert (message["title"], message["type"]) == ("Failed: Checked", "failure")
    assert message["message"].splitlines() == [
        f"Run {run.pk} failed.",
        "Job cast failed at step 2.",
        "Job strict failed at step 1: a check didn't pass.",
        "Check small of job doubted warned: 2 of 3 rows offended.",
        "Check southern of job strict failed: 2 of 3 rows offended.",
        "",
        f"https://mrweb.example.org/runs/{run.pk}/",
    ]


def test_a_check_that_only_warns_alerts(hook, editor, sales):
    assert finish(queued(alerting(save(editor, CHECKED), hook.url))).status == "succeeded"
    deliver()
    assert hook.titles() == ["Check failed: Checked"]
    assert "Check small of job doubted warned: 2 of 3" in hook.got[0]["message"]


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"error_code": "time_limit"}, "Job a failed: a task went over its time limit."),
        ({"error_code": "not_yet_known"}, "Job a failed: not yet known."),
        ({"bad_records": [{"count": 3, "reason": "x"}]}, "Job a failed, after 3 bad records."),
    ],
)
def test_a_cause_is_made_of_facts(daily, report, cause):
    run = end(queued(daily), "failed")
    JobReport.objects.create(run=run, name="a", status="failed", details=json.dumps(report))
    assert wording.causes(run) == [cause]


def test_a_recovery_is_told_once_and_a_cancelled_run_is_no_verdict(hook, daily):
    alerting(daily, hook.url)
    for status in ("succeeded", "failed", "cancelled", "succeeded", "succeeded"):
        end(queued(daily), status)
    deliver()
    assert hook.titles() == ["Failed: Daily", "Recovered: Daily"]


@pytest.mark.parametrize("rule", [{"by_hand": False}, {"failure": False, "recovery": False}])
def test_alerts_can_be_switched_off(hook, daily, rule):
    alerting(daily, hook.url, **rule)
    for status in ("failed", "succeeded"):
        end(queued(daily), status)
    chores()
    assert not Alert.objects.exists()


def test_a_schedule_that_cannot_fire_is_told_once(hook, daily, editor):
    first = save(editor, CHECKED)
    Schedule.objects.create(workflow=alerting(daily, hook.url), after=first, trigger="workflow")
    deliver()
    assert hook.titles() == []
    first.delete()
    deliver()
    deliver()
    assert hook.titles() == ["Failed: Daily"]
    assert hook.got[0]["message"].endswith("says why.\n\nhttps://mrweb.example.org/runs/schedules/")


@pytest.mark.parametrize(("last", "told"), [("succeeded", []), ("failed", ["Failed: Daily"])])
def test_only_a_schedules_last_attempt_is_told(hook, daily, at, last, told):
    at("2026-03-01 05:00")
    Schedule.objects.create(
        workflow=alerting(daily, hook.url), cron="0 6 * * *", retries=1, retry_minutes=0
    )
    at("2026-03-01 06:00")
    for status in ("failed", last):
        chores()
        end(Run.objects.get(status="queued"), status)
    deliver()
    assert hook.titles() == told


def test_late_and_overlong_runs_are_each_told_once(hook, daily, at):
    at("2026-03-01 05:00")
    Schedule.objects.create(workflow=alerting(daily, hook.url), cron="0 6,8 * * *")
    told = {}
    for time in ("06:00", "06:14", "06:15", "06:20", "07:19", "07:20", "08:00", "08:15", "09:00"):
        at(f"2026-03-01 {time}")
        if time == "06:20":
            states.claim(Run.objects.get().pk, "tests")
        before = len(hook.got)
        deliver()
        told |= {time: hook.titles()[before:]} if hook.got[before:] else {}
    assert told == {
        "06:15": ["Late: Daily"],
        "07:20": ["Running too long: Daily"],
        "08:15": ["Late: Daily"],
    }
    end(Run.objects.get())
    deliver()
    assert (Run.objects.count(), len(hook.got)) == (2, 3)


def test_a_backfill_alerts_once_for_all_its_dates(hook, daily, editor):
    running.start(editor, alerting(daily, hook.url), date(2026, 3, 1), date(2026, 3, 3), "day", {})
    for status in ("failed", "succeeded", "failed"):
        deliver()
        end(Run.objects.get(status="queued"), status)
    deliver()
    assert hook.titles() == ["Failed: Daily"]
    assert "2 of 3 runs failed" in hook.got[0]["message"]


def test_an_alert_that_cant_be_sent_is_shown_and_retried_in_order(
    hook, daily, at, client_for, editor, caplog
):
    at("2026-03-01 06:00")
    alerting(daily, hook.url)
    hook.status = 503
    end(queued(daily), "failed")
    end(queued(daily))
    deliver()
    deliver()
    assert hook.calls == 1
    client = client_for(editor)
    assert "1 alert that could not be sent" in client.get("/runs/schedules/").text
    pages = client.get("/alerts/").text + client.get("/api/v1/alerts").text
    assert pages.count("The service answered 503 (Service Unavailable).") == 2
    assert "answered 503" in caplog.text and SECRET not in pages + caplog.text

    hook.status = 200
    at("2026-03-01 06:01")
    deliver()
    assert hook.titles() == ["Failed: Daily", "Recovered: Daily"]
    assert "could not be sent" not in client.get("/alerts/").text


def test_an_alert_is_given_up_after_a_day_until_someone_asks(hook, daily, at, client_for, editor):
    hook.status = 307
    at("2026-03-01 06:00")
    end(queued(alerting(daily, hook.url)), "failed")
    for day in (1, 3, 5):
        at(f"2026-03-0{day} 06:00")
        deliver()
    assert (Alert.objects.get().status, hook.calls) == ("abandoned", 2)
    hook.status = 200
    retry = f"/api/v1/alerts/{Alert.objects.get().pk}/retry"
    assert client_for(editor).post(retry).status_code == 200
    deliver()
    assert hook.titles() == ["Failed: Daily"]
    assert client_for(editor).post(retry).status_code == 409


def test_mail_waits_for_its_server_and_takes_no_header_from_a_name(daily, at):
    daily.name = HOSTILE
    daily.save()
    mailbox = Mailbox()
    at("2026-03-01 06:00")
    end(queued(alerting(daily, mailbox.url)), "failed")
    deliver()
    assert "mail server could not be reached" in Alert.objects.get().error
    at("2026-03-01 06:01")
    with mailbox.up():
        deliver()
    ((recipients, message),) = mailbox.got
    assert (recipients, message["Bcc"]) == (["team@example.org"], None)
    assert message.get_content_type() == "text/plain"
    assert message["Subject"] == f"Failed: {wording.plain(HOSTILE)}"


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (HOSTILE, "channel here at all at a (http b example) c d Bcc e example org"),
        ("by_day v1.2, Zürich 日本 बिक्री", "by_day v1.2, Zürich 日本 बिक्री"),
        ("\u202e`#{}`", "unnamed"),
    ],
)
def test_a_name_loses_only_what_could_be_markup(name, shown):
    assert wording.plain(name) == shown


@pytest.mark.parametrize("url", ["slack://T1/B2/C3", "workflows://127.0.0.1:1/flow/signature"])
def test_slack_and_teams_get_no_mention_and_a_whole_link(url, daily, settings, monkeypatch):
    sent = []

    def answer(session, request, **_):
        sent.append(request.body)
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.Session, "send", answer)
    settings.PUBLIC_URL = "https://mrweb.example.org"
    daily.name = HOSTILE
    daily.save()
    run = end(queued(alerting(daily, url)), "failed")
    deliver()
    (payload,) = sent
    assert f"https://mrweb.example.org/runs/{run.pk}/" in payload
    assert [mark for mark in ("<", "@", "*", "mention", "//b.example") if mark in payload] == []


def test_keepers_send_once_and_a_slow_channel_holds_up_nothing(transactional_db, hook, daily):
    stop = threading.Event()
    keepers = [threading.Thread(target=keeper.keep, args=[stop]) for _ in range(3)]
    with Webhook() as slow:
        slow.open.clear()
        end(queued(alerting(daily, slow.url, hook.url)), "failed")
        for thread in keepers:
            thread.start()
        try:
            wait_for(lambda: slow.calls)
            end(queued(daily))
            wait_for(lambda: len(hook.got) == 2)
            sending.send_to_channel(Channel.objects.first().pk)  # as another server's keeper would
            assert (slow.calls, slow.got) == (1, [])
            slow.open.set()
            wait_for(lambda: not Alert.objects.exclude(status="sent").exists())
        finally:
            stop.set()
            for thread in keepers:
                thread.join()
    assert slow.titles() == hook.titles() == ["Failed: Daily", "Recovered: Daily"]


def test_only_admins_set_up_channels_and_nobody_sees_a_url(hook, client_for, admin, editor, daily):
    boss, other, body = client_for(admin), client_for(editor), {"name": "Team", "url": hook.url}
    assert other.post("/api/v1/channels", body, **JSON).status_code == 403
    refused = boss.post("/api/v1/channels", body | {"url": f"nonsense://{SECRET}"}, **JSON)
    assert refused.status_code == 422 and "can't read this URL" in refused.text
    pk = boss.post("/api/v1/channels", body, **JSON).json()["id"]
    url = f"/api/v1/channels/{pk}"
    assert other.put(url, body, **JSON).status_code == 403
    assert boss.put(url, {"name": "Ops"}, **JSON).json()["service"] == "JSON"
    assert boss.post(f"{url}/test").json() == {"sent": True, "error": ""}
    assert hook.titles() == ["Test from mrweb"]

    rule = f"/api/v1/workflows/{daily.pk}/alerts"
    assert other.put(rule, {"channels": [hook.url]}, **JSON).status_code == 422
    assert other.put(rule, {"channels": [pk + 1]}, **JSON).status_code == 422
    assert other.put(rule, {"channels": [pk]}, **JSON).json() == other.get(rule).json()

    change = f"/admin/alerts/channel/{pk}/change/"
    pages = ["/alerts/", f"/alerts/workflows/{daily.pk}/", "/api/v1/channels", change]
    shown = [boss.get(page).text for page in pages]
    shown.append(boss.post(change, {"name": "Ops", "url": f"nonsense://{SECRET}"}).text)
    assert all("Ops" in text for text in shown)
    with connection.cursor() as cursor:
        cursor.execute("select url from alerts_channel")
        assert SECRET not in "".join([*shown, refused.text, cursor.fetchone()[0]])
    assert boss.delete(url).status_code == 204


def test_a_url_that_was_lost_with_the_key_is_said_to_be():
    with pytest.raises(services.NotSent, match="secret key has changed"):
        services.send("", "title", "text", "link", "info")


def test_a_server_starts_without_apprise():
    code = "import sys, mrweb.wsgi, mrweb.urls, mrweb.runs.keeper; print('apprise' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
