from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from mrweb.accounts.models import SignInAttempt, SignInLink, Token, User
from tests.mrweb.servers import PASSWORD

pytestmark = pytest.mark.operation


@pytest.fixture
def ada(db):
    return User.objects.create_user("ada", password=PASSWORD)


def sign_in(name="ada", password=PASSWORD, address="192.0.2.1", **more):
    form = {"username": name, "password": password, **more}
    return Client().post("/accounts/sign-in/", form, REMOTE_ADDR=address)


def signed_in(client):
    return client.get("/accounts/").status_code == 200


def test_the_right_password_signs_in_and_goes_on(ada):
    response = sign_in(next="/datasets/")
    assert response.url == "/datasets/"
    assert signed_in(response.client)


def test_signing_in_never_leads_to_another_site(ada):
    assert sign_in(next="https://example.org/").url == "/"


def test_five_wrong_passwords_stop_even_the_right_one(ada):
    assert [sign_in(password="wrong").status_code for _ in range(5)] == [200] * 5
    refused = sign_in()
    assert refused.status_code == 429
    assert "Wait 15 minutes" in refused.text
    assert not signed_in(refused.client)


def test_a_strangers_guesses_leave_the_owner_a_way_in(ada):
    for _ in range(60):
        sign_in(password="wrong", address="192.0.2.66")
    assert sign_in().status_code == 302


def test_guesses_are_forgotten_after_a_while(ada):
    for _ in range(5):
        sign_in(password="wrong")
    SignInAttempt.objects.update(created_at=timezone.now() - timedelta(minutes=16))
    assert sign_in().status_code == 302


@pytest.mark.parametrize(
    "guess", [lambda n: {"name": f"user{n}"}, lambda n: {"address": f"198.51.100.{n}"}]
)
def test_guesses_spread_over_names_or_addresses_are_limited_too(ada, guess):
    statuses = [sign_in(password="wrong", **guess(n)).status_code for n in range(51)]
    assert statuses == [200] * 50 + [429]


def test_the_admin_has_no_password_form_of_its_own(admin, client):
    admin.set_password(PASSWORD)
    admin.save()
    response = client.post("/admin/login/", {"username": "admin", "password": PASSWORD})
    assert response.url.startswith("/accounts/sign-in/")
    assert not signed_in(client)


def test_a_link_works_once(ada):
    link, first, second = SignInLink.issue(ada), Client(), Client()
    first.post(link)
    assert "already used" in second.post(link, follow=True).text
    assert (signed_in(first), signed_in(second)) == (True, False)


@pytest.mark.parametrize(
    "spoil",
    [
        SignInLink.issue,
        lambda user: SignInLink.objects.update(created_at=timezone.now() - timedelta(hours=25)),
        lambda user: User.objects.update(is_active=False),
    ],
    ids=["replaced", "old", "deactivated"],
)
def test_a_spoiled_link_signs_nobody_in(ada, client, spoil):
    link = SignInLink.issue(ada)
    spoil(ada)
    client.post(link)
    assert not signed_in(client)


def test_a_first_password_needs_no_old_one_but_a_second_does(viewer, client_for):
    client = client_for(viewer)
    client.post("/accounts/password/", {"new_password1": PASSWORD, "new_password2": PASSWORD})
    other = "quite another phrase"
    client.post("/accounts/password/", {"new_password1": other, "new_password2": other})
    viewer.refresh_from_db()
    assert viewer.check_password(PASSWORD)
    assert signed_in(client)


def call(secret, method="get"):
    client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})
    return getattr(client, method)("/api/v1/datasets")


def test_a_token_is_shown_once_and_stored_hashed(viewer, client_for):
    client = client_for(viewer)
    secret = client.post("/accounts/tokens/", {"name": "nightly"}, follow=True).context["secret"]
    assert (
        "You have a token of this name"
        in client.post("/accounts/tokens/", {"name": "nightly"}).text
    )
    assert call(secret).status_code == 200
    assert secret not in client.get("/accounts/").text
    assert secret.removeprefix("mrw_") not in str(list(Token.objects.values()))
    assert Token.objects.get().used_at is not None


def test_a_token_has_its_users_role_of_the_moment(editor):
    secret = Token.issue(editor, "script")
    assert call(secret, "post").status_code == 422
    User.objects.update(role=1)
    assert call(secret, "post").status_code == 403
    User.objects.update(is_active=False)
    assert call(secret).status_code == 401


def test_a_token_may_be_read_only_and_may_expire(editor, client_for):
    form = {"name": "report", "days": 7, "read_only": "on"}
    secret = client_for(editor).post("/accounts/tokens/", form, follow=True).context["secret"]
    assert [call(secret, method).status_code for method in ("get", "head")] == [200, 200]
    assert "read-only" in call(secret, "post").json()["detail"]
    token = Token.objects.get()
    assert round((token.expires_at - token.created_at) / timedelta(days=1)) == 7
    Token.objects.update(expires_at=timezone.now())
    assert call(secret).status_code == 401
    assert "Expired" in client_for(editor).get("/accounts/").text


def test_only_its_owner_revokes_a_token(viewer, editor, client_for):
    secret = Token.issue(viewer, "script")
    revoke = f"/accounts/tokens/{Token.objects.get().pk}/revoke/"
    assert client_for(editor).post(revoke).status_code == 404
    assert call(secret).status_code == 200
    client_for(viewer).post(revoke)
    assert call(secret).status_code == 401


def test_a_wrong_token_is_told_so(db):
    response = call("mrw_wrong", "post")
    assert response.status_code == 401
    assert "valid token" in response.json()["detail"]


def test_a_session_needs_the_csrf_token_to_change_anything(editor):
    client = Client(enforce_csrf_checks=True)
    client.force_login(editor)
    assert client.get("/api/v1/datasets").status_code == 200
    assert client.post("/api/v1/datasets").status_code == 403


def test_an_admin_adds_a_person_and_hands_them_a_link(admin, client_for):
    client = client_for(admin)
    client.post(
        "/admin/accounts/user/add/", {"username": "bo", "role": 2, "usable_password": "false"}
    )
    bo = User.objects.get(username="bo")
    action = {"action": "make_links", "_selected_action": bo.pk}
    *_, message = client.post("/admin/accounts/user/", action, follow=True).context["messages"]
    theirs = Client()
    theirs.post(str(message).split()[-1])
    assert theirs.get("/accounts/").context["user"] == bo
    assert bo.can_edit and not bo.can_code
