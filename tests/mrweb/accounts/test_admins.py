"""Managing people, on a real server."""

import re

import pytest
import requests

from mrweb.accounts.models import User
from tests.mrweb.launcher.commands import mrweb, refusal
from tests.mrweb.servers import PASSWORD, Api, Browser

pytestmark = pytest.mark.operation

USERS = "/admin/accounts/user/"
RIGHTS = {"is_active": "on", "is_staff": "on", "is_superuser": "on"}


@pytest.fixture
def boss(server):
    with Browser(server.url) as browser:
        browser.cookies["mrweb_session"] = server.keys("admin")[1]
        browser.get(USERS)
        yield browser


def add(boss, name):
    """Returns the new user's id."""
    form = {"username": name, "role": 1, "usable_password": "false"}
    return re.search(r"/(\d+)/change/", boss.submit(f"{USERS}add/", form).url)[1]


def make_link(boss, pk):
    page = boss.submit(USERS, {"action": "make_links", "_selected_action": pk}).text
    return (link := re.search(r"http\S+/link/[\w-]+", page)) and link[0]


def test_a_link_outlives_previews_and_is_spent_by_its_button(boss, page_as, check_accessibility):
    link = make_link(boss, add(boss, "invited"))
    for method in ("GET", "HEAD", "GET"):
        preview = requests.request(method, link)
        assert (preview.status_code, "mrweb_session" in preview.cookies) == (200, False)
    page = page_as(None)
    page.goto(link)
    check_accessibility(page)
    page.get_by_role("button", name="Sign in as invited").click()
    page.get_by_role("link", name="Account of invited").click()
    assert "already used" in requests.get(link).text

    page.get_by_label("Token name").fill("nightly")
    page.get_by_label("Expires").select_option("30")
    page.get_by_label("Read-only").check()
    page.get_by_role("button", name="Make a token").click()
    assert page.locator("#secret").inner_text().startswith("mrw_")
    check_accessibility(page)
    page.reload()
    assert page.locator("#secret, .error").count() == 0
    assert page.get_by_role("row", name="nightly Read-only").count() == 1


def test_nothing_from_before_someone_was_inactive_lets_them_in(server, boss):
    pk, theirs = add(boss, "leaver"), Browser(server.url)
    theirs.follow(make_link(boss, pk))
    secret = re.search(r"mrw_[\w-]+", theirs.submit("/accounts/tokens/", {"name": "t"}).text)[0]
    unused = make_link(boss, pk)

    boss.submit(f"{USERS}{pk}/change/", {"username": "leaver", "role": 1})
    assert make_link(boss, pk) is None
    assert re.search(r'field-is_active"><img[^>]*alt="False"', boss.get(f"{USERS}?q=leaver").text)
    boss.submit(f"{USERS}{pk}/change/", {"username": "leaver", "role": 1, "is_active": "on"})

    assert "/sign-in/" in theirs.get("/accounts/").url
    assert "already used" in requests.get(unused).text
    assert Api(server.url, secret).get("/api/v1/runs").status_code == 401
    assert "Account of leaver" in theirs.follow(make_link(boss, pk)).text


def test_an_admins_reset_lifts_the_limit_on_guesses(server, boss):
    pk, theirs = add(boss, "forgetful"), Browser(server.url)
    theirs.get("/accounts/sign-in/")
    form = {"username": "forgetful", "password": PASSWORD}
    assert [theirs.submit("/accounts/sign-in/", form).status_code for _ in range(6)][4:] == [
        200,
        429,
    ]
    reset = {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}
    boss.submit(f"{USERS}{pk}/password/", reset)
    server.forget_keys()  # Django gives the admin a new session key
    assert "Account of forgetful" in theirs.submit("/accounts/sign-in/", form).text


@pytest.mark.parametrize("unticked", RIGHTS)
def test_the_last_admin_stays_one(admin, client_for, unticked):
    client, url = client_for(admin), f"{USERS}{admin.pk}/change/"
    form = {"username": "admin", "role": 3, **{k: v for k, v in RIGHTS.items() if k != unticked}}
    User.objects.create_superuser("gone", is_active=False)
    assert "Make someone else an admin first" in client.post(url, form).text
    assert list(User.admins()) == [admin]
    heir = User.objects.create_superuser("heir")
    client.post(url, form)
    assert list(User.admins()) == [heir]


def test_the_last_admins_cannot_be_deleted(admin, client_for):
    client, other = client_for(admin), User.objects.create_superuser("other")
    both = {"action": "delete_selected", "_selected_action": [admin.pk, other.pk], "post": "yes"}
    assert "Make someone else an admin first" in client.post(USERS, both).text
    for user in (other, admin):
        client.post(f"{USERS}{user.pk}/delete/", {"post": "yes"})
    assert list(User.objects.all()) == [admin]


def test_only_those_who_can_manage_people_are_offered_it(admin, client_for):
    assert "Manage people" in client_for(admin).get("/accounts/").text
    User.objects.update(is_staff=False)
    assert "Manage people" not in client_for(admin).get("/accounts/").text


def test_the_servers_owner_makes_an_admin_and_a_link_to_where_the_server_is(server, boss):
    boss.submit(f"{USERS}{add(boss, 'heir')}/change/", {"username": "heir", "role": 1})
    assert "heir is inactive" in refusal("link", "heir", env=server.env)
    assert mrweb("admin", "heir", env=server.env).returncode == 0
    link, theirs = mrweb("link", "heir", env=server.env).stdout.strip(), Browser(server.url)
    assert link.startswith(f"{server.url}/")
    theirs.follow(link)
    assert theirs.get(USERS).status_code == 200
