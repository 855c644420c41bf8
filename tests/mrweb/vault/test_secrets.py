"""Secrets are entered in the admin, stored encrypted, and never shown."""

import pytest
from django.db import connection

from mrweb.code_policy import code_policy, policy_for_checks
from mrweb.vault.models import Secret

LIST = "/admin/vault/secret/"


@pytest.fixture
def browser_of_admin(admin, client_for):
    return client_for(admin)


def test_a_secret_is_stored_encrypted_and_shown_nowhere(browser_of_admin):
    client = browser_of_admin
    assert client.post(f"{LIST}add/", {"name": "Salt", "value": "pepper\r\nmill\r\n"}).url == LIST
    assert code_policy().secrets == {"salt": "pepper\nmill"}
    assert policy_for_checks().secrets == {"salt": ""}
    with connection.cursor() as cursor:
        cursor.execute("SELECT value FROM vault_secret")
        assert "pepper" not in cursor.fetchone()[0]
    own = f"{LIST}{Secret.objects.get().pk}"
    pages = [client.get(url) for url in (LIST, f"{own}/change/", f"{own}/history/")]
    pages.append(client.post(f"{LIST}add/", {"name": "SALT", "value": "pepper"}))
    assert [(page.status_code, "pepper" in page.text) for page in pages] == [(200, False)] * 4
    assert "There is a secret of that name" in pages[-1].text


def test_an_empty_field_keeps_the_value_but_a_new_secret_needs_one(browser_of_admin):
    client, secret = browser_of_admin, Secret.objects.create(name="salt", value="pepper")
    assert "is required" in client.post(f"{LIST}add/", {"name": "other", "value": ""}).text
    for name, typed, kept in (("renamed", "", "pepper"), ("salt", "sugar", "sugar")):
        client.post(f"{LIST}{secret.pk}/change/", {"name": name, "value": typed})
        assert code_policy().secrets == {name: kept}


def test_only_the_data_folders_key_opens_it(browser_of_admin, settings, tmp_path):
    Secret.objects.create(name="salt", value="pepper")
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "x" * 50
    assert code_policy().secrets == {"salt": "pepper"}
    settings.DATA_DIR = tmp_path
    assert code_policy().secrets == {}
    assert "Enter it again" in browser_of_admin.get(LIST).text
