import re
from datetime import timedelta

import django_rq
import psutil
import pytest
from django.apps import apps
from django.contrib.admin import site
from django.urls import reverse
from django_rq.models import Dashboard
from playwright.sync_api import expect
from redis import Redis
from rq import Queue
from rq.results import Result

from mrweb.datasets.store import create_from_files

pytestmark = pytest.mark.operation

LISTED = [m for m in apps.get_models() if site.is_registered(m) and m is not Dashboard]


@pytest.mark.parametrize("model", LISTED, ids=lambda model: model.__name__)
def test_every_model_can_be_searched_and_filtered(model, admin, client_for):
    options = site.get_model_admin(model)
    assert options.search_fields
    assert options.list_filter
    url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    assert client_for(admin).get(url, {"q": "50% o'clock"}).status_code == 200


@pytest.mark.parametrize(
    "url",
    [
        "/admin/accounts/user/",
        "/admin/accounts/user/{}/change/",
        "/admin/accounts/user/{}/password/",
        "/admin/accounts/token/",
        "/admin/vault/secret/",
        "/admin/connections/connection/",
        "/admin/connections/connection/add/",
        "/admin/alerts/channel/",
        "/admin/alerts/channel/add/",
        "/admin/django_rq/dashboard/",
        "/admin/django_rq/dashboard/stats.json",
        "/admin/django_rq/dashboard/queues/0/empty/",
    ],
)
def test_people_and_the_queue_are_for_admins_only(url, staff_editor, admin, client_for, redis_url):
    url = url.format(staff_editor.pk)
    assert client_for(staff_editor).get(url).status_code == 403
    assert client_for(staff_editor).post(url, {"role": 3}).status_code == 403
    assert client_for(admin).get(url).status_code == 200


def test_a_staff_viewer_looks_but_changes_nothing(viewer, client_for, make_dataset):
    viewer.is_staff = True
    viewer.save()
    url = f"/admin/datasets/dataset/{make_dataset('orders', {'a.csv': '1'}).pk}/change/"
    assert client_for(viewer).get(url).status_code == 200
    assert client_for(viewer).post(url, {"name": "mine"}).status_code == 403


def test_without_redis_the_dashboard_says_so(admin, client_for):
    assert (
        "There is no Redis"
        in client_for(admin).get("/admin/django_rq/dashboard/", follow=True).text
    )


def test_disk_use_counts_a_file_once(admin, client_for, make_dataset):
    def used():
        return client_for(admin).get("/admin/disk/").context["parts"]["Uploaded datasets"]

    before = used()
    first = make_dataset("first", {"a.txt": "x" * 5000})
    create_from_files("second", {"a.txt": first.folder / "a.txt"})
    assert used() - before == 5000


def test_admin_pages_work_under_the_content_security_policy(page, check_accessibility):
    for url in ("", "disk/", "accounts/user/add/", "runs/run/", "workflows/workflow/1/change/"):
        assert page.goto(f"/admin/{url}").ok
    expect(page.locator(".tabular").get_by_role("textbox", name="Name").first).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name="Queue", exact=True).first.click()
    with page.expect_navigation(url="**/queues/0/**") as navigation:
        page.get_by_role("link", name="default").first.click()
    assert navigation.value.ok


def test_queue_pages_work_under_the_content_security_policy(page, server):
    (redis,) = (c for c in psutil.Process(server.process.pid).children() if "redis" in c.name())
    queue = Queue(connection=Redis(unix_socket_path=f"{redis.cwd()}/redis.sock"), serializer="json")
    job = queue.enqueue_in(timedelta(days=1), "builtins.len", "text")
    for name in ("", "finished/", "failed/", "started/", "deferred/", "scheduled/"):
        assert page.goto(f"/admin/django_rq/dashboard/queues/0/{name}").ok
    page.locator("#action-toggle").check()
    expect(page.locator(".action-select")).to_be_checked()
    job.delete()
    assert page.goto("/admin/django_rq/dashboard/workers/0/").ok


def test_queue_pages_with_jobs_have_no_inline_script(admin, client_for, redis_url):
    queue = Queue(connection=django_rq.get_connection(), serializer="json")
    job = queue.enqueue("builtins.len", "text")
    Result.create(job, Result.Type.SUCCESSFUL, ttl=60, return_value=4)
    for url in ("queues/0/", f"queues/0/{job.id}/"):
        text = client_for(admin).get(f"/admin/django_rq/dashboard/{url}").text
        assert job.id in text
        assert re.findall(r"<script(?![^>]* src=)| on\w+=", text) == []
