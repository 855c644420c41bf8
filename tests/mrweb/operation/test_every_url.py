"""Every URL, on a real server, as nobody, a viewer and an editor."""

import re

import pytest
import requests
from django.urls import get_resolver, reverse

from tests.mrweb.operation import things

pytestmark = pytest.mark.operation

ROLES = ["anyone", "viewer", "editor"]
CSRF = "a" * 32

# A URL's name, the method, the least role, the answer to that role, and the URL's arguments.
# Each is sent with no body, so 422 shows that the gate was passed. Deletions come last.
EXPECTED = """
home                       GET     viewer  302
health                     GET     anyone  200
accounts:sign_in           GET     anyone  200
accounts:sign_in           POST    anyone  200
accounts:link              GET     anyone  302  unknown
accounts:link              POST    anyone  302  unknown
accounts:account           GET     viewer  200
accounts:password          POST    viewer  200
accounts:create_token      POST    viewer  200
accounts:revoke_token      POST    viewer  404  0
datasets:list              GET     viewer  200
datasets:detail            GET     viewer  200  dataset
datasets:detail            POST    editor  200  dataset
datasets:edit              POST    editor  200  dataset
datasets:remove_file       POST    editor  302  dataset
datasets:delete            POST    editor  302  dataset
connections:browse         GET     editor  404  0
connections:test           POST    editor  403  0
workflows:list             GET     viewer  200
workflows:new              GET     editor  200
workflows:new              POST    editor  302
workflows:import           POST    editor  200
workflows:example          POST    editor  302  telecom
workflows:designer         GET     viewer  200  workflow
workflows:duplicate        POST    editor  302  workflow
workflows:delete           POST    editor  404  0
workflows:library          GET     viewer  200
workflows:new_file         GET     editor  200
workflows:new_file         POST    editor  200
workflows:file             GET     viewer  404  0
workflows:file             POST    editor  404  0
workflows:delete_file      POST    editor  404  0
runs:list                  GET     viewer  200
runs:detail                GET     viewer  200  run
runs:start_trace           POST    viewer  302  run
runs:trace                 GET     viewer  404  0
runs:cancel_trace          POST    viewer  404  0
runs:trace_lines           GET     viewer  404  0
runs:history               GET     viewer  200  workflow
runs:latest                GET     viewer  200  workflow totals
runs:compare               GET     viewer  404
runs:schedules             GET     viewer  200
runs:schedule_new          GET     editor  302
runs:schedule_new          POST    editor  302
runs:schedule              GET     editor  200  schedule
runs:schedule              POST    editor  200  schedule
runs:schedule_delete       POST    editor  404  0
runs:seen                  POST    editor  302
runs:backfill_new          GET     editor  302
runs:backfill_new          POST    editor  302
runs:backfill              GET     viewer  404  0
runs:backfill_cancel       POST    editor  404  0
alerts:list                GET     viewer  200
alerts:retry               POST    editor  302
alerts:test                POST    editor  403  0
alerts:rule                GET     editor  200  workflow
alerts:rule                POST    editor  302  workflow
runs:combine               GET     editor  200
runs:combine               POST    editor  200
api:api-root               GET     anyone  404
api:openapi-json           GET     anyone  200
api:openapi-view           GET     anyone  200
api:list_connections       GET     viewer  200
api:create_connection      POST    editor  422
api:change_connection      PATCH   editor  422  999999
api:test_connection        POST    editor  403  999999
api:list_contents          GET     editor  404  999999
api:delete_connection      DELETE  editor  403  999999
api:connections            GET     viewer  200
api:list_datasets          GET     viewer  200
api:create_dataset         POST    editor  422
api:get_dataset            GET     viewer  200  dataset
api:change_dataset         PATCH   editor  422  dataset
api:preview_dataset        GET     viewer  200  dataset
api:list_files             GET     viewer  200  dataset
api:add_files              POST    editor  422  dataset
api:remove_file            DELETE  editor  422  dataset
api:list_workflows         GET     viewer  200
api:create_workflow        POST    editor  422
api:get_workflow           GET     viewer  200  workflow
api:replace_workflow       PUT     editor  422  workflow
api:export_workflow        GET     viewer  200  workflow
api:check_workflow         GET     viewer  200  workflow
api:list_revisions         GET     viewer  200  workflow
api:get_revision           GET     viewer  200  workflow version
api:restore_revision       POST    editor  200  workflow version
api:push                   POST    editor  422
api:pull                   GET     viewer  422
api:chains                 GET     viewer  200
api:save_chain             POST    editor  422  workflow
api:text_saved             GET     viewer  200  workflow
api:text_of_draft          POST    editor  422  workflow
api:keep_text              PUT     editor  422  workflow
api:catalog                GET     viewer  200
api:datasets               GET     viewer  200
api:describe               POST    editor  422
api:parse                  POST    editor  422
api:describe_saved         GET     viewer  200  workflow
api:current_version        GET     viewer  200  workflow
api:save_copy              POST    editor  422  workflow
api:preview_saved          GET     viewer  422  workflow
api:preview                POST    editor  422  workflow
api:trial                  POST    editor  422  workflow
api:rename                 POST    editor  422
api:run_to                 POST    editor  422  workflow
api:set_aside              POST    editor  404  999999
api:list_runs              GET     viewer  200
api:create_run             POST    editor  422
api:get_run                GET     viewer  200  run
api:cancel_run             POST    editor  409  run
api:get_counters           GET     viewer  200  run
api:get_document           GET     viewer  200  run
api:get_log                GET     viewer  200  run
api:get_live               GET     viewer  200  run
api:get_rows               GET     viewer  200  run totals
api:get_chart              GET     viewer  200  run totals
api:keep_chart             PUT     editor  422  run totals
api:download_output        GET     viewer  200  run totals
api:use_as_dataset         POST    editor  422  run totals
api:get_latest_run         GET     viewer  200  workflow
api:download_latest        GET     viewer  200  workflow totals
api:redeliver              POST    editor  409  run
api:rerun                  POST    editor  201  run
api:resume_run             POST    editor  404  999999
api:list_schedules         GET     viewer  200
api:create_schedule        POST    editor  422
api:get_schedule           GET     viewer  200  schedule
api:change_schedule        PUT     editor  422  schedule
api:mark_seen              POST    editor  200  run
api:list_backfills         GET     viewer  200
api:create_backfill        POST    editor  422
api:get_backfill           GET     viewer  404  999999
api:cancel_backfill        POST    editor  404  999999
api:list_alerts            GET     viewer  200
api:retry_alert            POST    editor  404  999999
api:list_channels          GET     viewer  200
api:create_channel         POST    editor  422
api:change_channel         PUT     editor  422  999999
api:test_channel           POST    editor  403  999999
api:delete_channel         DELETE  editor  403  999999
api:get_alert_rule         GET     viewer  200  workflow
api:set_alert_rule         PUT     editor  422  workflow
api:delete_dataset         DELETE  editor  409  dataset
api:delete_schedule        DELETE  editor  204  schedule
api:delete_run             DELETE  editor  204  run
api:delete_workflow        DELETE  editor  204  workflow
accounts:sign_out          POST    viewer  302
"""
ROWS = [line.split() for line in EXPECTED.strip().splitlines()]


def every_url(patterns=None, namespace="", route="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(pattern, "url_patterns"):
            inner = f"{pattern.namespace}:" if pattern.namespace else namespace
            yield from every_url(pattern.url_patterns, inner, route + str(pattern.pattern))
        else:
            yield f"{namespace}{pattern.name}", route + str(pattern.pattern).lstrip("^")


def send(server, role, method, url):
    cookies = {"mrweb_csrf": CSRF}
    if role != "anyone":
        cookies["mrweb_session"] = server.keys(role)[1]
    with requests.Session() as session:
        session.trust_env = False
        return session.request(
            method,
            server.url + url,
            cookies=cookies,
            headers={"X-CSRFToken": CSRF},
            allow_redirects=False,
        )


def answer(response):
    to_sign_in = response.headers.get("Location", "").startswith("/accounts/sign-in/?next=")
    return "sign in" if to_sign_in else response.status_code


def test_every_url_has_an_expected_answer():
    names = {name for name, _ in every_url() if not name.startswith("admin:")}
    assert names == {row[0] for row in ROWS}


def test_the_admin_turns_away_everyone_but_staff(spare_server):
    wrong = {}
    for name, route in every_url():
        if name.startswith("admin:"):
            url = re.sub(r"\(\?P<app_label>.*\)", "runs", route)
            url = re.sub(r"\(\?P<.*\)|<.*?>", "1", url).replace("?", "").rstrip("$")
            for role in ROLES:
                for method in ("GET", "POST"):
                    response = send(spare_server, role, method, url)
                    while response.headers.get("Location", "").startswith("/admin/"):
                        response = send(spare_server, role, "GET", response.headers["Location"])
                    if answer(response) != ("sign in" if role == "anyone" else 403):
                        wrong[role, method, url] = answer(response)
    assert wrong == {}


def test_every_url_gives_its_expected_answers(spare_server):
    made, wrong = things.make(spare_server), {}
    for name, method, least, status, *arguments in ROWS:
        url = reverse(name, args=[made.get(word, word) for word in arguments])
        for role in ROLES:
            if ROLES.index(role) >= ROLES.index(least):
                expected = int(status)
            elif role == "anyone":
                expected = 401 if name.startswith("api:") else "sign in"
            else:
                expected = 403
            response = send(spare_server, role, method, url)
            if answer(response) != expected:
                wrong[name, method, role] = (answer(response), expected)
            assert "default-src 'self'" in response.headers["Content-Security-Policy"]
    spare_server.forget_keys()
    assert wrong == {}
